// Finds CUDA's functions: the runtime's in NVIDIA's wheel, the driver's, and those of the libraries
// that torch brings.
#pragma once

#include <string>

#include "extension/compile/environment.h"
#include "platform/library.h"

// The functions of the runtime that ds_jit calls itself. The tests check them against its headers.
// clang-format off
#define DS_JIT_CUDA_RUNTIME_FUNCTIONS(apply)                                                       \
  apply(cudaGetDevice, int(int*))                                                                  \
  apply(cudaDeviceGetAttribute, int(int*, int, int))                                               \
  apply(cudaDriverGetVersion, int(int*))                                                           \
  apply(cudaGetLastError, int())                                                                   \
  apply(cudaGetErrorString, const char*(int))                                                      \
  apply(__cudaRegisterFatBinary, void**(void*))                                                    \
  apply(__cudaRegisterFatBinaryEnd, void(void**))                                                  \
  apply(__cudaRegisterFunction,                                                                    \
        void(void**, const char*, char*, const char*, int, void*, void*, void*, void*, int*))      \
  apply(__cudaRegisterVar, void(void**, char*, char*, const char*, int, size_t, int, int))
// clang-format on

namespace ds_jit::extension {

// An extension has a runtime of its own, whichever torch has. Both use the GPUs' primary contexts.
class CudaRuntime {
 public:
  // Throws UnavailableError if it is not installed. The caller holds the GIL.
  static const CudaRuntime& get(const Environment& environment);
  static const CudaRuntime* if_loaded();  // For any thread.

  // Throws Error for any status but success, which the runtime then forgets.
  void check(int status) const;

  [[nodiscard]] jit::Machine machine_of(int gpu) const;

  DS_JIT_CUDA_RUNTIME_FUNCTIONS(DS_JIT_DECLARE_FUNCTION)  // NOLINT(bugprone-reserved-identifier)
  platform::Library library;

 private:
  explicit CudaRuntime(const std::filesystem::path& path);
};

// Throws UnavailableError if the function or its library is missing. The caller holds the GIL.
void* find_cuda_function(const Environment& environment, const std::string& name);

}  // namespace ds_jit::extension
