// The checks of what CUDA's libraries return.
#pragma once

#include <ATen/Context.h>
#include <ATen/cuda/CUDAContextLight.h>

#define DS_JIT_DETAIL_CHECK_STATUS(describe, ...)                            \
  do {                                                                       \
    const auto ds_jit_status = __VA_ARGS__;                                  \
    TORCH_CHECK(ds_jit_status == 0, "CUDA error: ", describe(ds_jit_status), \
                " when calling `" #__VA_ARGS__ "`")                          \
  } while (false)

#define AT_CUDA_CHECK(...) C10_CUDA_CHECK(__VA_ARGS__)
#define THCudaCheck(...) C10_CUDA_CHECK(__VA_ARGS__)
#define AT_CUDA_DRIVER_CHECK(...) DS_JIT_DETAIL_CHECK_STATUS(static_cast<int>, __VA_ARGS__)
#define TORCH_CUDABLAS_CHECK(...) DS_JIT_DETAIL_CHECK_STATUS(cublasGetStatusName, __VA_ARGS__)
#define TORCH_CUDASPARSE_CHECK(...) DS_JIT_DETAIL_CHECK_STATUS(cusparseGetErrorString, __VA_ARGS__)
