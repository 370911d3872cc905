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

// Compiles for a GPU with one NVRTC library, in a child process: a call into the library could not
// be interrupted, or held to a limit. It needs no GPU, driver or toolkit.
class Nvrtc final : public Compiler {
 public:
  struct Setup {
    CompilerProcess process;  // ds-jit-nvrtc.
    // Where CUDA's own headers are, for a major version. They count as a part of the compiler.
    std::function<std::vector<std::filesystem::path>(int major)> header_folders;
  };

  // Throws UnavailableError if the file is no usable NVRTC.
  Nvrtc(const std::filesystem::path& path, Setup setup)
      : path_(path), library_(path), setup_(std::move(setup)) {}

  [[nodiscard]] std::string name() const override { return version().compiler_name(); }
  [[nodiscard]] Binary compile(const Job& job, const Target& target) const override;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] CudaVersion version() const { return library_.version(); }
  [[nodiscard]] const std::vector<int>& architectures() const { return library_.architectures(); }

 private:
  [[nodiscard]] std::string how_to_get_headers() const;

  std::filesystem::path path_;
  NvrtcLibrary library_;
  Setup setup_;
};

struct NvrtcChoice {
  std::shared_ptr<const Nvrtc> compiler;
  Target target;
};

// Some NVRTC works, and none knows the architecture that was named.
struct UnknownArchitectureError : UnavailableError {
  using UnavailableError::UnavailableError;
};

// These try the libraries in order, and throw UnavailableError saying why each would not do.

// The first that has the GPU's exact cubin; else the closest compatible cubin; else PTX.
NvrtcChoice choose_nvrtc(std::span<const std::filesystem::path> libraries,
                         const Nvrtc::Setup& setup, const Machine& gpu);

// The first that knows this target.
NvrtcChoice choose_nvrtc(std::span<const std::filesystem::path> libraries,
                         const Nvrtc::Setup& setup, const Target& target);

// The first that loads, with PTX for the newest GPU that it knows.
NvrtcChoice choose_nvrtc(std::span<const std::filesystem::path> libraries,
                         const Nvrtc::Setup& setup);

}  // namespace ds_jit::jit
