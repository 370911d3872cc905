// cuBLAS's matrix products, forwarded to the library that torch has loaded.
#pragma once

#include <ds_jit/extension/cuda_runtime.h>

using cublasHandle_t = struct cublasContext*;
using cublasDataType_t = cudaDataType;

enum cublasStatus_t : int {
  CUBLAS_STATUS_SUCCESS = 0,
  CUBLAS_STATUS_NOT_INITIALIZED = 1,
  CUBLAS_STATUS_ALLOC_FAILED = 3,
  CUBLAS_STATUS_INVALID_VALUE = 7,
  CUBLAS_STATUS_ARCH_MISMATCH = 8,
  CUBLAS_STATUS_MAPPING_ERROR = 11,
  CUBLAS_STATUS_EXECUTION_FAILED = 13,
  CUBLAS_STATUS_INTERNAL_ERROR = 14,
  CUBLAS_STATUS_NOT_SUPPORTED = 15,
  CUBLAS_STATUS_LICENSE_ERROR = 16,
};
enum cublasOperation_t : int { CUBLAS_OP_N = 0, CUBLAS_OP_T = 1, CUBLAS_OP_C = 2 };
enum cublasPointerMode_t : int { CUBLAS_POINTER_MODE_HOST = 0, CUBLAS_POINTER_MODE_DEVICE = 1 };
enum cublasMath_t : int {
  CUBLAS_DEFAULT_MATH = 0,
  CUBLAS_TENSOR_OP_MATH = 1,
  CUBLAS_PEDANTIC_MATH = 2,
  CUBLAS_TF32_TENSOR_OP_MATH = 3,
  CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16,
};
enum cublasGemmAlgo_t : int {
  CUBLAS_GEMM_DFALT = -1,
  CUBLAS_GEMM_DEFAULT = -1,
  CUBLAS_GEMM_DFALT_TENSOR_OP = 99,
  CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99,
  CUBLAS_GEMM_ALGO0_TENSOR_OP = 100,
  CUBLAS_GEMM_ALGO15_TENSOR_OP = 115,
};
enum cublasComputeType_t : int {
  CUBLAS_COMPUTE_16F = 64,
  CUBLAS_COMPUTE_32F = 68,
  CUBLAS_COMPUTE_64F = 70,
  CUBLAS_COMPUTE_32I = 72,
  CUBLAS_COMPUTE_32F_FAST_16F = 74,
  CUBLAS_COMPUTE_32F_FAST_16BF = 75,
  CUBLAS_COMPUTE_32F_FAST_TF32 = 77,
};

namespace ds_jit::extension {

// Before CUDA 11 a product's precision was given as a data type, and sources still do that.
struct ComputeType {
  ComputeType(cublasComputeType_t type) : type(type) {}
  ComputeType(cudaDataType old)
      : type(old == CUDA_R_16F   ? CUBLAS_COMPUTE_16F
             : old == CUDA_R_64F ? CUBLAS_COMPUTE_64F
             : old == CUDA_R_32I ? CUBLAS_COMPUTE_32I
                                 : CUBLAS_COMPUTE_32F) {}
  cublasComputeType_t type;
};

}  // namespace ds_jit::extension

// NOLINTBEGIN(bugprone-macro-parentheses)
#define DS_JIT_DETAIL_CUBLAS(name, suffix, parameters, ...)                                      \
  inline cublasStatus_t name parameters {                                                        \
    return ::ds_jit::extension::forward_to<cublasStatus_t>("cublas", #name suffix, __VA_ARGS__); \
  }
#define DS_JIT_DETAIL_SHAPE \
  cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k

// clang-format off
#define DS_JIT_DETAIL_PRODUCTS(letter, suffix, Real)                                               \
  DS_JIT_DETAIL_CUBLAS(cublas##letter##gemm, suffix,                                               \
      (DS_JIT_DETAIL_SHAPE, const Real* alpha, const Real* a, int lda, const Real* b, int ldb,     \
       const Real* beta, Real* c, int ldc),                                                        \
      handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)                            \
  DS_JIT_DETAIL_CUBLAS(cublas##letter##gemmBatched, "",                                            \
      (DS_JIT_DETAIL_SHAPE, const Real* alpha, const Real* const* a, int lda,                      \
       const Real* const* b, int ldb, const Real* beta, Real* const* c, int ldc, int count),       \
      handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, count)                     \
  DS_JIT_DETAIL_CUBLAS(cublas##letter##gemmStridedBatched, "",                                     \
      (DS_JIT_DETAIL_SHAPE, const Real* alpha, const Real* a, int lda, long long step_a,           \
       const Real* b, int ldb, long long step_b, const Real* beta, Real* c, int ldc,               \
       long long step_c, int count),                                                               \
      handle, op_a, op_b, m, n, k, alpha, a, lda, step_a, b, ldb, step_b, beta, c, ldc, step_c,    \
      count)
#define DS_JIT_DETAIL_VECTOR_PRODUCT(letter, Real)                                                 \
  DS_JIT_DETAIL_CUBLAS(cublas##letter##gemv, "_v2",                                                \
      (cublasHandle_t handle, cublasOperation_t op, int m, int n, const Real* alpha,               \
       const Real* a, int lda, const Real* x, int incx, const Real* beta, Real* y, int incy),      \
      handle, op, m, n, alpha, a, lda, x, incx, beta, y, incy)
// NOLINTEND(bugprone-macro-parentheses)

DS_JIT_DETAIL_PRODUCTS(H, "", __half)
DS_JIT_DETAIL_PRODUCTS(S, "_v2", float)
DS_JIT_DETAIL_PRODUCTS(D, "_v2", double)
DS_JIT_DETAIL_VECTOR_PRODUCT(S, float)
DS_JIT_DETAIL_VECTOR_PRODUCT(D, double)

DS_JIT_DETAIL_CUBLAS(cublasGemmEx, "",
    (DS_JIT_DETAIL_SHAPE, const void* alpha, const void* a, cudaDataType type_a, int lda,
     const void* b, cudaDataType type_b, int ldb, const void* beta, void* c, cudaDataType type_c,
     int ldc, ds_jit::extension::ComputeType compute, cublasGemmAlgo_t algorithm),
    handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, b, type_b, ldb, beta, c, type_c, ldc,
    compute.type, algorithm)
DS_JIT_DETAIL_CUBLAS(cublasGemmStridedBatchedEx, "",
    (DS_JIT_DETAIL_SHAPE, const void* alpha, const void* a, cudaDataType type_a, int lda,
     long long step_a, const void* b, cudaDataType type_b, int ldb, long long step_b,
     const void* beta, void* c, cudaDataType type_c, int ldc, long long step_c, int count,
     ds_jit::extension::ComputeType compute, cublasGemmAlgo_t algorithm),
    handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, step_a, b, type_b, ldb, step_b, beta, c,
    type_c, ldc, step_c, count, compute.type, algorithm)

DS_JIT_DETAIL_CUBLAS(cublasCreate, "_v2", (cublasHandle_t* handle), handle)
DS_JIT_DETAIL_CUBLAS(cublasDestroy, "_v2", (cublasHandle_t handle), handle)
DS_JIT_DETAIL_CUBLAS(cublasSetStream, "_v2", (cublasHandle_t handle, cudaStream_t stream),
                     handle, stream)
DS_JIT_DETAIL_CUBLAS(cublasGetStream, "_v2", (cublasHandle_t handle, cudaStream_t* stream),
                     handle, stream)
DS_JIT_DETAIL_CUBLAS(cublasSetPointerMode, "_v2", (cublasHandle_t handle, cublasPointerMode_t mode),
                     handle, mode)
DS_JIT_DETAIL_CUBLAS(cublasSetMathMode, "", (cublasHandle_t handle, cublasMath_t mode),
                     handle, mode)
DS_JIT_DETAIL_CUBLAS(cublasGetMathMode, "", (cublasHandle_t handle, cublasMath_t* mode),
                     handle, mode)
// clang-format on

inline const char* cublasGetStatusString(cublasStatus_t status) {
  return ds_jit::extension::forward_to<const char*>("cublas", "cublasGetStatusString", status);
}
