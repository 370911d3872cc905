// Names the targets that kernels are compiled for, and decides which binaries a machine can run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ds_jit::jit {

enum class Backend : std::uint8_t { kCpu, kCuda };

constexpr std::string_view name_of(Backend backend) {
  return backend == Backend::kCpu ? "cpu" : "cuda";
}

// What a binary is compiled for. Always a named level, never "this machine".
struct Target {
  enum class Kind : std::uint8_t { kX86, kCubin, kPtx };

  Kind kind = Kind::kX86;
  int level = 1;    // 1 to 4 for x86-64; the compute capability for a GPU, 86 for 8.6.
  char suffix = 0;  // 'a' for one GPU architecture only, 'f' for one family.

  // "x86-64", "x86-64-v3", "sm_90a" or "compute_80".
  [[nodiscard]] std::string name() const;
  static std::optional<Target> from_name(std::string_view name);

  [[nodiscard]] Backend backend() const {
    return kind == Kind::kX86 ? Backend::kCpu : Backend::kCuda;
  }
  bool operator==(const Target&) const = default;
};

// The release of a CUDA compiler, or the newest one that a driver supports.
struct CudaVersion {
  int major = 0;
  int minor = 0;

  // A driver version that accepts every binary, for a machine of which only the GPU is known.
  static constexpr CudaVersion any() { return {.major = 1000}; }

  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string compiler_name() const;                              // "nvrtc-13.0"
  static std::optional<CudaVersion> from_compiler_name(std::string_view name);  // Or "ptxas-12.9"
  auto operator<=>(const CudaVersion&) const = default;
};

// A CPU, or a GPU with its driver.
struct Machine {
  Target target;
  CudaVersion driver;

  static Machine this_cpu();

  // How far a binary is from the best possible one: 0 for the exact target, more for one that is
  // merely compatible, and nullopt for one that cannot run here.
  [[nodiscard]] std::optional<int> distance(const Target& binary, std::string_view compiler) const;
};

}  // namespace ds_jit::jit
