#pragma once

#include <ds_jit/detail/math_functions.h>

// NVRTC has these built in. On the CPU, Clang turns some into instructions and the loader binds
// the rest.
#ifndef __CUDACC__
#define DS_JIT_DETAIL_DECLARE_UNARY(name) \
  extern "C" double name(double);         \
  extern "C" float name##f(float);
#define DS_JIT_DETAIL_DECLARE_BINARY(name) \
  extern "C" double name(double, double);  \
  extern "C" float name##f(float, float);
DS_JIT_DETAIL_UNARY_MATH(DS_JIT_DETAIL_DECLARE_UNARY)
DS_JIT_DETAIL_BINARY_MATH(DS_JIT_DETAIL_DECLARE_BINARY)
extern "C" double fma(double, double, double);
extern "C" float fmaf(float, float, float);
#endif
