// Wraps the CUDA driver, which is loaded at first use. Each function works from any thread. It runs
// in the GPU's primary context, which torch also uses, and restores the thread's current context
// afterwards.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "jit/target.h"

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

int multiprocessors_of(int gpu);

// Throws Error unless the driver's status is 0: "cannot <action> cuda:0 (<the driver's words>)".
void check_status(int status, std::string_view action, int gpu);

// Returns one Machine for each GPU architecture in this computer, or none if there is no working
// driver.
std::vector<jit::Machine> distinct_machines();

bool is_being_captured(void* stream);

// Runs `work` with the GPU's context current, for calls into libraries that use the thread's
// context.
void in_context(int gpu, const std::function<void()>& work);

void wait_for(int gpu, void* stream);
void wait_for_all_streams(int gpu);

// Copies between the host and a GPU in either direction, and waits for the copy to finish.
void copy(int gpu, void* to, const void* from, size_t bytes);
void queue_copy(int gpu, std::span<std::byte> to, std::span<const std::byte> from, void* stream);

// A cubin or PTX on one GPU, and the kernel in it.
class Module {
 public:
  // Throws CompileError if the driver refuses the image, and Error if it fails for another reason.
  // A `cooperative` kernel has all of its blocks on the GPU at once, so they can wait for each
  // other.
  Module(int gpu, const std::string& image, const std::string& symbol, bool cooperative = false);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();  // Unloads it, which waits for the GPU.

  void launch(const Geometry& geometry, void* stream, void** arguments);

  // A module that a CUDA graph captured must stay loaded, since there is no way to learn when the
  // graph is destroyed.
  [[nodiscard]] bool is_in_a_graph() const { return in_a_graph_; }

  // Returns the driver's handle of the kernel, and keeps the module loaded from now on.
  void* function_for_graph();

  // Where a __device__ or __constant__ variable is on the GPU. Empty if there is none.
  [[nodiscard]] std::span<std::byte> variable(const std::string& symbol) const;

  // Once the stream is done, reads a __device__ variable and zeroes it. Does nothing if the stream
  // is being captured, or the compiler dropped the variable.
  void take_variable(const char* name, std::span<std::byte> value, void* stream) const;

 private:
  int grant_shared_bytes(unsigned bytes);  // Gives the driver's status.

  int gpu_;
  bool cooperative_;
  void* module_ = nullptr;
  void* function_ = nullptr;
  std::mutex granting_;
  std::atomic<unsigned> shared_bytes_granted_ = 0;
  std::atomic<bool> in_a_graph_ = false;
};

}  // namespace ds_jit::runtime::cuda
