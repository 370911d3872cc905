// A fake of the framework that owns the tensors, and the small helpers that most tests need.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "platform/environment.h"
#include "runtime/launch/kernel.h"

namespace ds_jit::testing {

namespace fs = std::filesystem;

struct TemporaryDirectory {
  TemporaryDirectory() {
    std::string pattern = fs::temp_directory_path() / "ds_jit_test_XXXXXX";
    REQUIRE(::mkdtemp(pattern.data()) != nullptr);
    path = pattern;
  }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  fs::path path;
};

inline std::string read_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

inline void write_file(const fs::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

inline fs::path real_nvrtc() {
  std::string path = platform::environment_variable("NVRTC_FOR_TESTS");
  REQUIRE_MESSAGE(!path.empty(), "set NVRTC_FOR_TESTS to an NVRTC library, as `make test` does");
  return path;
}

// How many elements past the first lies the one that is `index`th in row-major order.
inline std::int64_t offset_of(const runtime::Array& array, std::int64_t index) {
  std::int64_t offset = 0;
  for (int axis = array.rank() - 1; axis >= 0; --axis) {
    offset += index % array.shape[axis] * array.strides[axis];
    index /= array.shape[axis];
  }
  return offset;
}

// A host with a private cache. Its streams are numbered after their GPUs.
class TestHost final : public runtime::Host, public runtime::Installation {
 public:
  TestHost() {
    for (const char* name : {"DS_JIT_CACHE_PATH", "DS_JIT_COMPILE", "DS_JIT_NVRTC"}) {
      ::unsetenv(name);
    }
    ::setenv("DS_JIT_CACHE_DIR", folder.path.c_str(), 1);
  }

  // As if the process had ended and another had begun.
  void restart() { loader_ = std::make_unique<runtime::Loader>(*this); }

  [[nodiscard]] fs::path clang_executable() const override { return CLANG_EXECUTABLE; }
  [[nodiscard]] std::vector<fs::path> nvrtc_libraries() const override {
    return has_nvrtc ? std::vector{real_nvrtc()} : std::vector<fs::path>{};
  }
  [[nodiscard]] fs::path nvrtc_executable() const override { return NVRTC_EXECUTABLE; }
  [[nodiscard]] std::string abi_tag() const override { return "test"; }

  runtime::Loader& loader() override { return *loader_; }
  int current_gpu() override { return 1; }
  void* current_stream(int gpu) override { return &streams[gpu + (on_side_stream ? 2 : 0)]; }
  void parallel_for(std::int64_t count, std::int64_t grain, RangeFunction function,
                    void* context) override {
    for (std::int64_t begin = 0; begin < count; begin += grain, ++pieces) {
      function(begin, std::min(begin + grain, count), context);
    }
  }
  // Small arrays start as NaNs, so that a result shows what was never written.
  runtime::Array empty(const runtime::Extents& shape, DType dtype,
                       runtime::Device device) override {
    constexpr std::int64_t kAlignment = 256;
    const std::int64_t bytes = shape.product() * traits_of(dtype).size;
    const std::shared_ptr<void> memory(
        std::aligned_alloc(kAlignment, round_up(bytes + 1, kAlignment)), std::free);
    if (bytes <= 1 << 20) std::memset(memory.get(), 0xff, bytes);
    return {static_cast<char*>(memory.get()), dtype, device, shape,
            shape.row_major_strides(),        memory};
  }
  using Host::empty;
  runtime::Array clone(const runtime::Array& array) override {
    runtime::Array copy = empty(array.shape, array);
    const int bytes = array.element_bytes();
    for (std::int64_t i = 0; i < array.size(); ++i) {
      std::memcpy(copy.data + (i * bytes), array.data + (offset_of(array, i) * bytes), bytes);
    }
    return copy;
  }
  void with_cublas(int /*gpu*/, const std::function<void(const Cublas&)>& work) override {
    work({.cuda_major = 13, .handle = this});
  }
  RandomDraw draw_random(runtime::Device /*device*/) override {
    return {.seed = 1, .call = ++draws, .replayed_seed = replayed_seed};
  }
  bool is_recording_gradient_of(std::span<void* const> /*owners*/) override {
    return records_gradients;
  }
  void mark_written(std::span<void* const> owners) override {
    const std::scoped_lock lock(mutex_);
    written.insert(written.end(), owners.begin(), owners.end());
  }
  void run_slow(const std::function<void()>& work) override { work(); }

  TemporaryDirectory folder;
  bool has_nvrtc = true;
  char streams[4] = {};
  bool on_side_stream = false;
  int pieces = 0;
  std::uint64_t draws = 0;
  runtime::Array replayed_seed;
  bool records_gradients = false;
  std::vector<void*> written;

 private:
  std::mutex mutex_;
  std::unique_ptr<runtime::Loader> loader_ = std::make_unique<runtime::Loader>(*this);
};

inline runtime::Kernel kernel_from(std::string text, std::string name) {
  return {std::make_shared<jit::Source>("test.cpp", std::move(text)), std::move(name)};
}

// The stand-in driver never reads a tensor, so host memory can pose as any GPU's.
inline runtime::Tensor view_of(std::vector<float>& values, int gpu = runtime::Device::kCpu) {
  return {.data = values.data(),
          .length = std::ssize(values),
          .dtype = DType::kFloat32,
          .device = {gpu},
          .owner = &values};
}

inline constexpr const char* kSaxpy = R"(
#include <ds_jit/kernel.h>
DS_JIT_KERNEL saxpy(int64_t i, float a, ds_jit::span<const float> x, ds_jit::span<float> y) {
  y[i] += a * x[i];
})";

}  // namespace ds_jit::testing
