// Makes a product that cuBLAS refuses throw. DeepSpeed's sources print a line, and go on with a
// result that was never written. This file is included before each of those sources.
#pragma once

#include <cublas_v2.h>

#include <stdexcept>
#include <string>

inline cublasStatus_t ds_jit_require_product(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return status;
  throw std::runtime_error(std::string("cuBLAS refused a matrix product (") +
                           cublasGetStatusString(status) +
                           "); keep all layers on one GPU, and leave some of its memory free");
}

template <class... Arguments>
cublasStatus_t ds_jit_checked_gemm(Arguments... arguments) {
  return ds_jit_require_product(cublasGemmEx(arguments...));
}

template <class... Arguments>
cublasStatus_t ds_jit_checked_batched_gemm(Arguments... arguments) {
  return ds_jit_require_product(cublasGemmStridedBatchedEx(arguments...));
}

#define cublasGemmEx ds_jit_checked_gemm
#define cublasGemmStridedBatchedEx ds_jit_checked_batched_gemm
