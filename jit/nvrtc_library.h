// Loads an NVRTC library into this process and calls it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "jit/job.h"
#include "jit/nvrtc_api.h"

namespace ds_jit::jit {

class NvrtcLibrary {
 public:
  // Throws UnavailableError if the file is not a usable NVRTC.
  explicit NvrtcLibrary(const std::filesystem::path& path);

  [[nodiscard]] CudaVersion version() const { return version_; }
  [[nodiscard]] const std::vector<int>& architectures() const { return architectures_; }

  // Throws CompileError with the bare diagnostics. The Properties name `variables`' symbols.
  [[nodiscard]] Binary compile(const std::string& source, const Files& headers,
                               const std::vector<std::string>& options, Target::Kind kind,
                               const std::string& path) const;

 private:
  class Program;

  NvrtcApi api_;
  CudaVersion version_;
  std::vector<int> architectures_;
};

}  // namespace ds_jit::jit
