// What nvcc gives a .cu file without an #include. Both of Clang's passes read it first.
//
// Clang's own header gives most of it. The files in dialect/ mend what that gives otherwise than
// nvcc, and tests/extensions/test_language.py has a program for each such case.
#pragma once

#include <ds_jit/extension/libcxx_config.h>

#define _ALLOW_UNSUPPORTED_LIBCPP
#define NVTX_DISABLE

// The order matters: the first two replace or redirect parts of Clang's header.
#include <ds_jit/extension/dialect/corrections.h>
#include <ds_jit/extension/dialect/thread_indices.h>
//
#include <__clang_cuda_runtime_wrapper.h>
//
#include <ds_jit/extension/dialect/intrinsics.h>
#include <ds_jit/extension/dialect/math.h>
#include <ds_jit/extension/dialect/scoped_atomics.h>
#include <sys/types.h>  // For uint and ushort, which glibc's <stdlib.h> brings.

// These must find Clang. Projects that are read after them may be looking for nvcc.
#include <cuda/std/__cccl/compiler.h>

#include <nv/target>

#define __NVCC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 9
#define __CUDACC_VER_BUILD__ 86
#define __CUDACC_RELAXED_CONSTEXPR__ 1
#define __CUDACC_EXTENDED_LAMBDA__ 1

// nvcc wraps a device lambda in a class that libraries must work round. Clang's is a plain lambda.
#define __nv_is_extended_device_lambda_closure_type(...) false
#define __nv_is_extended_device_lambda_with_preserved_return_type(...) false
#define __nv_is_extended_host_device_lambda_closure_type(...) false

// Clang's header leaves these defined as 0, which would mislead an #ifdef.
#undef __CUDA_PREC_DIV
#undef __USE_FAST_MATH__

// It is a keyword in Clang, and the macro would break __attribute__((__noinline__)).
#undef __noinline__

// Clang would silently make an ordinary variable of it.
#undef __managed__
#define __managed__ \
  _Pragma("GCC error \"ds_jit does not support __managed__ variables; use cudaMallocManaged\"")
