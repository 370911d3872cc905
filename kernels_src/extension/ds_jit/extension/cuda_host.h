// What nvcc gives the host code of a .cu file without an #include.
#pragma once

#include <__algorithm/max.h>  // All of <algorithm> is slow to parse.
#include <__algorithm/min.h>
#include <ds_jit/extension/cuda_runtime.h>
#include <ds_jit/extension/half.h>

#include <type_traits>

#define DS_JIT_DETAIL_MIN_AND_MAX(First, Second)                            \
  constexpr auto min(First a, Second b) { return b < a || a != a ? b : a; } \
  constexpr auto max(First a, Second b) { return b > a || a != a ? b : a; }
#define DS_JIT_DETAIL_MIN_AND_MAX_OF(Narrow, Wide) \
  DS_JIT_DETAIL_MIN_AND_MAX(Narrow, Narrow)        \
  DS_JIT_DETAIL_MIN_AND_MAX(Narrow, Wide)          \
  DS_JIT_DETAIL_MIN_AND_MAX(Wide, Narrow)          \
  DS_JIT_DETAIL_MIN_AND_MAX(Wide, Wide)
DS_JIT_DETAIL_MIN_AND_MAX_OF(int, unsigned)
DS_JIT_DETAIL_MIN_AND_MAX_OF(long, unsigned long)
DS_JIT_DETAIL_MIN_AND_MAX_OF(long long, unsigned long long)
DS_JIT_DETAIL_MIN_AND_MAX_OF(float, double)

inline float rsqrtf(float value) { return 1 / __builtin_sqrtf(value); }
inline double rsqrt(double value) { return 1 / __builtin_sqrt(value); }

// The host only allocates cuRAND's states.
struct alignas(8) curandStateXORWOW {
  char bytes[48];
};
struct alignas(16) curandStatePhilox4_32_10 {
  char bytes[64];
};
using curandState = curandStateXORWOW;
using curandState_t = curandStateXORWOW;
using curandStatePhilox4_32_10_t = curandStatePhilox4_32_10;

// Only the device half has their contents.
namespace cooperative_groups {}
namespace cub {}
namespace nvcuda::wmma {}
