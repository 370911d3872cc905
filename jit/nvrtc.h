#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "jit/job.h"

namespace ds_jit::jit {

// One NVRTC library, loaded at run time. It needs no GPU, driver or toolkit.
class Nvrtc final : public Compiler {
 public:
  // Throws UnavailableError if the file is no usable NVRTC.
  explicit Nvrtc(const std::filesystem::path& path);
  ~Nvrtc() override;

  [[nodiscard]] std::string name() const override { return version_.compiler_name(); }
  [[nodiscard]] Binary compile(const Job& job, const Target& target) const override;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] CudaVersion version() const { return version_; }
  [[nodiscard]] const std::vector<int>& architectures() const { return architectures_; }

 private:
  struct Api;
  class Program;

  std::filesystem::path path_;
  std::unique_ptr<Api> api_;
  CudaVersion version_;
  std::vector<int> architectures_;
};

struct NvrtcChoice {
  std::shared_ptr<const Nvrtc> compiler;
  Target target;
};

// Both try the libraries in order, and throw UnavailableError saying why each would not do.

// The first that has the GPU's exact cubin; else the closest compatible cubin; else PTX.
NvrtcChoice choose_nvrtc(std::span<const std::filesystem::path> libraries, const Machine& gpu);

// The first that knows this target.
NvrtcChoice choose_nvrtc(std::span<const std::filesystem::path> libraries, const Target& target);

}  // namespace ds_jit::jit
