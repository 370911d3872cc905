#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "jit/target.h"

// The CUDA driver, loaded at first use. Each function works from any thread, in the GPU's primary
// context, which is torch's too, and leaves the thread's own context as it was.
namespace ds_jit::runtime::cuda {

inline constexpr int kMaxGpus = 64;

struct Geometry {
  std::array<unsigned, 3> grid{1, 1, 1};
  std::array<unsigned, 3> block{1, 1, 1};
  unsigned shared_bytes = 0;
};

// Does not initialise the driver, so a child forked afterwards can still use CUDA. Throws
// UnavailableError if there is no driver.
jit::CudaVersion driver_version();

jit::Machine machine_of(int gpu);

// One for each architecture that is installed; none without a working driver.
std::vector<jit::Machine> distinct_machines();

// Returns the function. Its module is never unloaded, since a CUDA graph may have captured it.
void* load_function(int gpu, const std::string& image, const std::string& symbol);

void launch(int gpu, void* function, const Geometry& geometry, void* stream, void** arguments);

}  // namespace ds_jit::runtime::cuda
