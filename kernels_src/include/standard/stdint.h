// Stands in for <stdint.h> in kernels, with the fixed-width integers and their limits.
#pragma once

#include <ds_jit/detail/integers.h>

using intptr_t = int64_t;
using uintptr_t = uint64_t;

namespace std {
using ::int16_t, ::int32_t, ::int64_t, ::int8_t, ::intptr_t, ::size_t;
using ::uint16_t, ::uint32_t, ::uint64_t, ::uint8_t, ::uintptr_t;
}  // namespace std

#ifndef INT8_MAX
#define INT8_MIN (-128)
#define INT8_MAX 127
#define INT16_MIN (-32768)
#define INT16_MAX 32767
#define INT32_MIN (-INT32_MAX - 1)
#define INT32_MAX 2147483647
#define INT64_MIN (-INT64_MAX - 1)
#define INT64_MAX 9223372036854775807LL
#define UINT8_MAX 255
#define UINT16_MAX 65535
#define UINT32_MAX 4294967295U
#define UINT64_MAX 18446744073709551615ULL
#define SIZE_MAX UINT64_MAX
#define INT64_C(value) value##LL
#define UINT64_C(value) value##ULL
#define UINT32_C(value) value##U
#endif
