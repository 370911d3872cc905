// Launches kernels on the CPU or a GPU, loading each one at first use and checking its arguments.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "jit/job.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/kernel_chain.h"
#include "runtime/launch/arguments.h"
#include "runtime/launch/host.h"
#include "runtime/launch/launch_space.h"
#include "runtime/launch/variables.h"
#include "runtime/loader/loader.h"

namespace ds_jit::runtime {

// The configuration of a launch of a plain CUDA kernel.
struct Grid {
  cuda::Geometry geometry;
  std::optional<void*> stream;   // The host's current one by default.
  std::optional<Device> device;  // That of the tensor arguments by default.
  bool may_start_early = false;  // See kernels_src/common/overlap.h.
};

// One entry point of a program. It is loaded for a device when it is first launched there, and
// every launch is checked against its parameters. Thread-safe.
class Kernel {
 public:
  // Throws ValueError if `name` is not a C++ name. Kernels with the same `variables`
  // share those of their source.
  Kernel(std::shared_ptr<const jit::Source> source, std::string name,
         std::shared_ptr<Variables> variables = nullptr);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t launches() const { return launches_; }
  [[nodiscard]] jit::Job job(jit::Style style, jit::Backend backend) const;

  // Loads the kernel now, so that a later launch cannot fail to load it.
  const Function& prepare(Host& host, jit::Style style, Device device) const;

  void launch(Host& host, const Indices& indices, std::span<const Argument> arguments) const;
  void launch(Host& host, const Grid& grid, std::span<const Argument> arguments) const;

  // Adds a launch of a plain CUDA kernel to the chain, instead of making it now.
  void append_to(cuda::KernelChain& chain, Host& host, const cuda::Geometry& geometry,
                 std::span<const Argument> arguments) const;

 private:
  using PerDevice = std::array<std::atomic<const Function*>, 1 + cuda::kMaxGpus>;

  void begin_launch(Host& host, std::span<void* const> written) const;
  void run_on_cpu(Host& host, const Function& function, const Indices& indices,
                  void** arguments) const;
  void report_fault(Host& host, const Function& function, void* stream,
                    std::span<const Argument> arguments) const;

  std::shared_ptr<const jit::Source> source_;
  std::string name_;
  std::shared_ptr<Variables> variables_;
  bool checks_bounds_;
  mutable std::atomic<std::uint64_t> launches_ = 0;
  mutable std::mutex mutex_;
  // Keeps alive the functions that portable_ and plain_ point to.
  mutable std::vector<std::shared_ptr<const Function>> held_;
  mutable PerDevice portable_{};
  mutable PerDevice plain_{};
};

}  // namespace ds_jit::runtime
