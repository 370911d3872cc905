#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/tensor.h"

namespace ds_jit::runtime {

class Loader;

// Where the package's surroundings are. Asked only when a kernel is not yet in memory.
class Installation {
 public:
  virtual ~Installation() = default;

  [[nodiscard]] virtual std::filesystem::path clang_executable() const = 0;
  [[nodiscard]] virtual std::vector<std::filesystem::path> nvrtc_libraries() const = 0;
  [[nodiscard]] virtual std::filesystem::path nvrtc_executable() const = 0;
  [[nodiscard]] virtual std::vector<std::filesystem::path> cuda_header_folders(
      int /*major*/) const {
    return {};
  }

  // Throws if the user has asked to stop. Called now and then while a compiler runs.
  virtual void check_interrupt() const {}

  // Names what could change a binary's contract with its caller.
  [[nodiscard]] virtual std::string abi_tag() const = 0;
};

// What a launch needs from the framework that owns the tensors.
class Host {
 public:
  using RangeFunction = void (*)(std::int64_t begin, std::int64_t end, void* context);

  virtual ~Host() = default;

  virtual Loader& loader() = 0;

  virtual int current_gpu() = 0;
  virtual void* current_stream(int gpu) = 0;

  // Covers [0, count) on the framework's threads, in pieces of about `grain` or more.
  virtual void parallel_for(std::int64_t count, std::int64_t grain, RangeFunction function,
                            void* context) = 0;

  // Memory for launches on the device's current stream, which may be dropped once they are queued.
  virtual std::shared_ptr<void> allocate(size_t bytes, Device device) = 0;

  // Tells the framework that these Tensor::owner objects are about to change.
  virtual void mark_written(std::span<void* const> owners) = 0;

  // Runs something slow while the host's other threads go on. Within it, only parallel_for and
  // the loader may be used.
  virtual void run_slow(const std::function<void()>& work) = 0;
};

}  // namespace ds_jit::runtime
