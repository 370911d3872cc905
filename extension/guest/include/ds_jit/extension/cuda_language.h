// What nvcc gives a .cu file without an #include. Both of Clang's passes read it first.
#pragma once

#include <ds_jit/extension/libcxx_config.h>

#define _ALLOW_UNSUPPORTED_LIBCPP
#define NVTX_DISABLE

// CUDA's headers expect these of glibc.
extern "C" int __isnan(double), __isinf(double);

#include <__clang_cuda_runtime_wrapper.h>

// These must find Clang. Projects that are read after them may be looking for nvcc.
#include <cuda/std/__cccl/compiler.h>

#include <nv/target>

#define __NVCC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 9
#define __CUDACC_VER_BUILD__ 86
#define __CUDACC_RELAXED_CONSTEXPR__ 1
#define __CUDACC_EXTENDED_LAMBDA__ 1

// Clang would silently make an ordinary variable of it.
#undef __managed__
#define __managed__ \
  _Pragma("GCC error \"ds_jit does not support __managed__ variables; use cudaMallocManaged\"")

#define DS_JIT_DETAIL_MIN_AND_MAX(First, Second)                         \
  inline auto min(First a, Second b) { return b < a || a != a ? b : a; } \
  inline auto max(First a, Second b) { return b > a || a != a ? b : a; }
#define DS_JIT_DETAIL_MIN_AND_MAX_OF(Narrow, Wide) \
  DS_JIT_DETAIL_MIN_AND_MAX(Narrow, Narrow)        \
  DS_JIT_DETAIL_MIN_AND_MAX(Narrow, Wide)          \
  DS_JIT_DETAIL_MIN_AND_MAX(Wide, Narrow)          \
  DS_JIT_DETAIL_MIN_AND_MAX(Wide, Wide)
DS_JIT_DETAIL_MIN_AND_MAX_OF(int, unsigned)
DS_JIT_DETAIL_MIN_AND_MAX_OF(long, unsigned long)
DS_JIT_DETAIL_MIN_AND_MAX_OF(long long, unsigned long long)
DS_JIT_DETAIL_MIN_AND_MAX_OF(float, double)
