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
#include "runtime/arguments.h"
#include "runtime/cuda_driver.h"
#include "runtime/host.h"
#include "runtime/loader.h"

namespace ds_jit::runtime {

// Launches a portable kernel.
struct Indices {
  std::int64_t count = 0;
  // How much the whole launch touches, which decides how many CPU threads are worth waking. The
  // largest tensor argument counts if it is more.
  std::int64_t elements = 0;
};

// Launches a plain CUDA kernel.
struct Grid {
  cuda::Geometry geometry;
  std::optional<void*> stream;   // The host's current one by default.
  std::optional<Device> device;  // That of the tensor arguments by default.
};

// One entry point of a program. It is loaded for a device when it is first launched there, and
// every launch is checked against its parameters. Thread-safe.
class Kernel {
 public:
  // Throws ValueError if `name` is not a C++ name.
  Kernel(std::shared_ptr<const jit::Source> source, std::string name);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] jit::Job job(jit::Style style, jit::Backend backend) const;

  // Loads the kernel now, so that a later launch cannot fail for want of it.
  const Function& prepare(Host& host, jit::Style style, Device device) const;

  void launch(Host& host, const Indices& indices, std::span<const Argument> arguments) const;
  void launch(Host& host, const Grid& grid, std::span<const Argument> arguments) const;

 private:
  using PerDevice = std::array<std::atomic<const Function*>, 1 + cuda::kMaxGpus>;

  void report_fault(Host& host, const Function& function, void* stream,
                    std::span<const Argument> arguments) const;

  std::shared_ptr<const jit::Source> source_;
  std::string name_;
  bool checks_bounds_;
  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<const Function>> held_;  // What the next two point to.
  mutable PerDevice portable_{};
  mutable PerDevice plain_{};
};

}  // namespace ds_jit::runtime
