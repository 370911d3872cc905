// Chooses among the installed NVRTC libraries, and compiles GPU kernels with one.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "jit/compiler_process.h"
#include "jit/job.h"
#include "jit/nvrtc_library.h"

namespace ds_jit::jit {

// Compiles for a GPU with one NVRTC library. It uses a child process, because a call into the
// library could not be interrupted or limited in time and memory. It needs no GPU, driver or
// toolkit.
class Nvrtc final : public Compiler {
 public:
  struct Setup {
    CompilerProcess process;  // ds-jit-nvrtc.
    // Where CUDA's own headers are, for a major version. They count as a part of the compiler.
    std::function<std::vector<std::filesystem::path>(int major)> header_folders;
  };

  // Throws UnavailableError if the file is not a usable NVRTC.
  Nvrtc(const std::filesystem::path& path, Setup setup)
      : path_(path), library_(path), setup_(std::move(setup)) {}

  [[nodiscard]] std::string name() const override { return version().compiler_name(); }
  [[nodiscard]] Binary compile(const Job& job, const Target& target) const override;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] CudaVersion version() const { return library_.version(); }
  [[nodiscard]] const std::vector<int>& architectures() const { return library_.architectures(); }

 private:
  [[nodiscard]] Binary compile_as_it_is(const Job& job, const Target& target) const;
  [[nodiscard]] std::string how_to_get_headers() const;

  std::filesystem::path path_;
  NvrtcLibrary library_;
  Setup setup_;
};

struct NvrtcChoice {
  std::shared_ptr<const Nvrtc> compiler;
  Target target;
};

// At least one NVRTC loads, but none supports the requested architecture.
struct UnknownArchitectureError : UnavailableError {
  using UnavailableError::UnavailableError;
};

// These try the libraries in order, and throw UnavailableError saying why each is unsuitable.

// Picks the first that can generate the GPU's exact cubin, else the closest compatible cubin, else
// PTX.
NvrtcChoice choose_nvrtc(std::span<const std::filesystem::path> libraries,
                         const Nvrtc::Setup& setup, const Machine& gpu);

// Picks the first that supports this target.
NvrtcChoice choose_nvrtc(std::span<const std::filesystem::path> libraries,
                         const Nvrtc::Setup& setup, const Target& target);

// Picks the first that loads, and targets PTX for the newest GPU that it supports.
NvrtcChoice choose_nvrtc(std::span<const std::filesystem::path> libraries,
                         const Nvrtc::Setup& setup);

}  // namespace ds_jit::jit
