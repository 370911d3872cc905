// Declares the cuBLAS functions and constants that ds_jit uses, so that building needs no CUDA
// toolkit.
#pragma once

#include <cstddef>

#include "platform/library.h"

// Each takes the handle first, and returns 0 on success.
// clang-format off
#define DS_JIT_CUBLAS_FUNCTIONS(apply)                                                          \
  apply(cublasSetStream_v2, int(void*, void*))                                                  \
  apply(cublasSetWorkspace_v2, int(void*, void*, size_t))                                       \
  apply(cublasGemmEx, int(void*, int, int, int, int, int, const void*, const void*, int, int,   \
                          const void*, int, int, const void*, void*, int, int, int, int))       \
  apply(cublasGemmStridedBatchedEx,                                                             \
        int(void*, int, int, int, int, int, const void*, const void*, int, int, long long,      \
            const void*, int, int, long long, const void*, void*, int, int, long long, int,     \
            int, int))
// clang-format on

namespace ds_jit::runtime::cublas {

struct Api {
  explicit Api(const platform::Library& library){DS_JIT_CUBLAS_FUNCTIONS(DS_JIT_REQUIRE_FUNCTION)}

  DS_JIT_CUBLAS_FUNCTIONS(DS_JIT_DECLARE_FUNCTION)
};

// cudaDataType
inline constexpr int kFloat32 = 0;
inline constexpr int kFloat16 = 2;
inline constexpr int kBFloat16 = 14;

// cublasComputeType_t
inline constexpr int kComputeFloat32 = 68;
inline constexpr int kComputeTf32 = 77;

// cublasOperation_t
inline constexpr int kAsStored = 0;
inline constexpr int kTransposed = 1;

inline constexpr int kAnyAlgorithm = -1;  // cublasGemmAlgo_t

}  // namespace ds_jit::runtime::cublas
