#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "jit/job.h"

namespace ds_jit::jit {

// One NVRTC library, loaded into this process.
class NvrtcLibrary {
 public:
  // Throws UnavailableError if the file is no usable NVRTC.
  explicit NvrtcLibrary(const std::filesystem::path& path);
  ~NvrtcLibrary();

  [[nodiscard]] CudaVersion version() const { return version_; }
  [[nodiscard]] const std::vector<int>& architectures() const { return architectures_; }

  // Throws CompileError with the bare diagnostics.
  [[nodiscard]] Binary compile(const std::string& source, const Files& headers,
                               const std::vector<std::string>& options, Target::Kind kind) const;

 private:
  struct Api;
  class Program;

  std::unique_ptr<Api> api_;
  CudaVersion version_;
  std::vector<int> architectures_;
};

}  // namespace ds_jit::jit
