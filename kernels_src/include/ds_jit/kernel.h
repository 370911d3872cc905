// All that a kernel includes. The same text compiles for the GPU and the CPU.
#pragma once

#include <ds_jit/detail/float16.h>
#include <ds_jit/detail/math.h>
#include <ds_jit/detail/span.h>

// Declares a portable kernel: its body runs once for each index, given as its first parameter.
#define DS_JIT_KERNEL DS_JIT_DETAIL_INLINE void

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;
using size_t = decltype(sizeof(0));
