// The mathematical functions in which Clang's CUDA header differs from nvcc.
#pragma once

#include <algorithm>  // GCC's <cmath> brings std::min and std::max.
#include <type_traits>

#undef powi
#undef powif

// NVIDIA's sinpi for the host calls it, and ds_jit's C library only declares it.
inline int __signbit(double x) { return __builtin_signbit(x); }

#ifndef MAXFLOAT
#define MAXFLOAT __FLT_MAX__
#endif

extern "C" __device__ float __nv_fast_tanhf(float);
__device__ __forceinline__ float __tanhf(float x) { return __nv_fast_tanhf(x); }

// Since C++11 a whole exponent is converted to double. Clang still has the earlier overloads, and
// enable_if makes these the better ones.
#define DS_JIT_DETAIL_POWER(Base)                                \
  __device__ __forceinline__ double pow(Base base, int exponent) \
      __attribute__((enable_if(true, ""))) {                     \
    return __nv_pow(base, exponent);                             \
  }
DS_JIT_DETAIL_POWER(float)
DS_JIT_DETAIL_POWER(double)

namespace ds_jit::detail {

// A class such as at::Half. nvcc raises it to a power in single precision.
struct FloatInAClass {
  template <class T, class = std::enable_if_t<std::is_class_v<T>>,
            class = decltype(float{std::declval<const T&>()})>
  __device__ FloatInAClass(const T& number) : value(number) {}
  float value;
};

}  // namespace ds_jit::detail

__device__ __forceinline__ float pow(ds_jit::detail::FloatInAClass base, int exponent)
    __attribute__((enable_if(true, ""), enable_if(true, ""))) {
  return powf(base.value, exponent);
}

_LIBCPP_BEGIN_NAMESPACE_STD
using ::pow;
_LIBCPP_END_NAMESPACE_STD

// nvcc has these for host code too. Like fmin and fmax, they prefer a number to a NaN.
#define DS_JIT_DETAIL_MIN_AND_MAX(prefix, First, Second)                         \
  inline auto prefix##min(First a, Second b) { return b < a || a != a ? b : a; } \
  inline auto prefix##max(First a, Second b) { return b > a || a != a ? b : a; }
#define DS_JIT_DETAIL_MIN_AND_MAX_OF(Narrow, Wide) \
  DS_JIT_DETAIL_MIN_AND_MAX(, Narrow, Narrow)      \
  DS_JIT_DETAIL_MIN_AND_MAX(, Narrow, Wide)        \
  DS_JIT_DETAIL_MIN_AND_MAX(, Wide, Narrow)        \
  DS_JIT_DETAIL_MIN_AND_MAX(, Wide, Wide)
DS_JIT_DETAIL_MIN_AND_MAX_OF(int, unsigned)
DS_JIT_DETAIL_MIN_AND_MAX_OF(long, unsigned long)
DS_JIT_DETAIL_MIN_AND_MAX_OF(long long, unsigned long long)
DS_JIT_DETAIL_MIN_AND_MAX_OF(float, double)
DS_JIT_DETAIL_MIN_AND_MAX(u, unsigned, unsigned)
DS_JIT_DETAIL_MIN_AND_MAX(ll, long long, long long)
DS_JIT_DETAIL_MIN_AND_MAX(ull, unsigned long long, unsigned long long)
