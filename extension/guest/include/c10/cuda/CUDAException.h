// The checks of what CUDA's runtime returns.
#pragma once

#include <c10/cuda/CUDAMacros.h>
#include <c10/util/Exception.h>
#include <c10/util/irange.h>
#include <cuda.h>
#include <cuda_runtime.h>

namespace c10 {

class CUDAError : public Error {
  using Error::Error;
};

}  // namespace c10

namespace ds_jit::extension {

// Also takes the error away, so that the next check does not find it.
inline const char* message_of(cudaError_t status) {
  static_cast<void>(cudaGetLastError());
  return cudaGetErrorString(status);
}

}  // namespace ds_jit::extension

#define C10_CUDA_CHECK(...)                                                     \
  do {                                                                          \
    const auto ds_jit_status = static_cast<cudaError_t>(__VA_ARGS__);           \
    TORCH_CHECK(ds_jit_status == cudaSuccess,                                   \
                "CUDA error: ", ::ds_jit::extension::message_of(ds_jit_status)) \
  } while (false)

#define C10_CUDA_CHECK_WARN(...)                                                   \
  do {                                                                             \
    if (const cudaError_t ds_jit_status = __VA_ARGS__) {                           \
      TORCH_WARN("CUDA warning: ", ::ds_jit::extension::message_of(ds_jit_status)) \
    }                                                                              \
  } while (false)

#define C10_CUDA_CLEAR_ERROR() static_cast<void>(cudaGetLastError())
#define C10_CUDA_IGNORE_ERROR(...) ((__VA_ARGS__) == cudaSuccess ? void() : C10_CUDA_CLEAR_ERROR())
#define C10_CUDA_ERROR_HANDLED(...) __VA_ARGS__
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
