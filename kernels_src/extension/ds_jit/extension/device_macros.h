// Comes before the device half of a source while Clang preprocesses it.
#pragma once

// For sources that refuse a GPU only because it is newer than they are.
#if defined(DS_JIT_DETAIL_AT_MOST_ADA) && __CUDA_ARCH__ > 890
#undef __CUDA_ARCH__
#define __CUDA_ARCH__ 890
#endif

#include <ds_jit/extension/libcxx_config.h>
//
#include <ds_jit/extension/macros.h>
//
#include <ds_jit/extension/cuda_language.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>

// NVRTC lacks the built-in functions that these stand for. device.h defines them again.
#undef INFINITY
#undef NAN
#undef HUGE_VAL
#undef HUGE_VALF
#undef NULL
#define INFINITY INFINITY
#define NAN NAN
#define HUGE_VAL static_cast<double>(INFINITY)
#define HUGE_VALF INFINITY
#define NULL nullptr

// C's are macros, and CUDA's are functions.
#undef isfinite
#undef isinf
#undef isnan
#undef signbit
