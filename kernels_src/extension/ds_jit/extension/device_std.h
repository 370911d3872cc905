// The parts of namespace std that nvcc lets a kernel use. Traits and containers are CCCL's.
#pragma once

#include <ds_jit/detail/math_functions.h>
#include <ds_jit/extension/half.h>

#ifdef DS_JIT_DETAIL_HAS_CCCL
namespace cuda::std {
using ::ds_jit_int64, ::ds_jit_uint64;
}
#define DS_JIT_DETAIL_STD cuda::std
#include <ds_jit/extension/half_limits.h>
#endif

#define DS_JIT_DETAIL_STD_MATH(name) using ::name, ::name##f;

namespace std {

#ifdef DS_JIT_DETAIL_HAS_CCCL
using namespace ::cuda::std;
#endif

using ::ds_jit_int64, ::ds_jit_uint64, ::int16_t, ::int32_t, ::int8_t, ::ptrdiff_t, ::size_t;
using ::uint16_t, ::uint32_t, ::uint8_t;

DS_JIT_DETAIL_VECTOR_MATH(DS_JIT_DETAIL_STD_MATH)
DS_JIT_DETAIL_UNARY_MATH(DS_JIT_DETAIL_STD_MATH)
DS_JIT_DETAIL_BINARY_MATH(DS_JIT_DETAIL_STD_MATH)
using ::abs, ::fma, ::frexp, ::isfinite, ::isinf, ::isnan, ::ldexp, ::lgamma, ::llrint, ::llround;
using ::lrint, ::lround, ::memcpy, ::memset, ::modf, ::nearbyint, ::nextafter, ::printf;
using ::remainder, ::signbit;

// CCCL has these only in its newest releases.
template <class T>
constexpr const T& min(const T& a, const T& b) {
  return b < a ? b : a;
}
template <class T>
constexpr const T& max(const T& a, const T& b) {
  return a < b ? b : a;
}
template <class T>
constexpr const T& clamp(const T& value, const T& low, const T& high) {
  return value < low ? low : high < value ? high : value;
}

}  // namespace std
