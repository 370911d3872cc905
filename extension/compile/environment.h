// What compiling and running an extension needs from the process around it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "jit/target.h"
#include "runtime/loader/loader.h"

namespace ds_jit::extension {

// That of the wheels which pyproject.toml requires, whatever torch uses. Most extensions were
// written for its CCCL, and its cubins run on drivers from 525.
inline constexpr jit::CudaVersion kCudaRelease{.major = 12, .minor = 9};

struct CudaFiles {
  std::vector<std::filesystem::path> header_folders;  // The runtime's, the compiler's and CCCL's.
  // Of cuBLAS and its kin, one by one, since another release's runtime may share their folder.
  std::vector<std::filesystem::path> library_headers;
  std::filesystem::path ptxas;
  std::filesystem::path libdevice;
  std::filesystem::path runtime;
  std::string why_incomplete;  // Empty if a .cu file can be compiled.
};

class Environment {
 public:
  virtual ~Environment() = default;

  [[nodiscard]] virtual runtime::Loader& loader() const = 0;

  // These are asked only for a compile, or for the first call of CUDA.
  [[nodiscard]] virtual CudaFiles cuda_files() const = 0;
  [[nodiscard]] virtual std::vector<std::filesystem::path> libraries_for(
      const std::string& function) const = 0;  // Of cuBLAS or its kin.
  // The compute capability of the best GPU here, such as 90, or 0. It must not start CUDA.
  [[nodiscard]] virtual int best_gpu() const = 0;
};

}  // namespace ds_jit::extension
