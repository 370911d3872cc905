// The part of <ds_jit/kernel.h> that shipped kernels use. They include it alone, to compile sooner.
#pragma once

#include <ds_jit/detail/atomic.h>
#include <ds_jit/detail/float16.h>
#include <ds_jit/detail/integers.h>
#include <ds_jit/detail/math.h>
#include <ds_jit/detail/span.h>

// Declares a portable kernel: its body runs once for each index, given as its first parameter.
#define DS_JIT_KERNEL DS_JIT_DETAIL_INLINE void
