// Declares the maths functions of portable kernels, with the same names on the GPU and the CPU.
#pragma once

#include <ds_jit/detail/float16.h>
#include <ds_jit/detail/math_functions.h>
#include <ds_jit/detail/traits.h>

namespace ds_jit {
namespace detail {

template <class... T>
inline constexpr bool computed_as_float = (one_of<T, half, bfloat16, float> && ...);

template <class T>
auto computed() {
  if constexpr (computed_as_float<T>) {
    return 0.0F;
  } else {
    return T();
  }
}

}  // namespace detail

// The type in which to do arithmetic on T: float for the 16-bit types, and otherwise T.
template <class T>
using compute_t = decltype(detail::computed<T>());

}  // namespace ds_jit

#ifdef __CUDACC__
#define INFINITY (1.0F / 0.0F)
#define NAN (0.0F / 0.0F)
#else
#define INFINITY (__builtin_inff())
#define NAN (__builtin_nanf(""))
#endif

// NVRTC has the functions built in. On the CPU, Clang turns some into instructions and the loader
// binds the rest.
#ifndef __CUDACC__
#include <ds_jit/detail/vector_math.h>

namespace ds_jit::detail {

template <class... T>
using if_float = only_if_t<computed_as_float<T...>, float>;

}  // namespace ds_jit::detail

// As in CUDA, the plain name works in float unless it is given a double or an integer.
#define DS_JIT_DETAIL_OVERLOAD(name)                                      \
  template <class... T>                                                   \
  DS_JIT_DETAIL_INLINE ds_jit::detail::if_float<T...> name(T... values) { \
    return name##f(values...);                                            \
  }
#define DS_JIT_DETAIL_DECLARE_VECTOR(name)                                                 \
  extern "C" double name(double);                                                          \
  DS_JIT_DETAIL_INLINE float name##f(float x) { return ds_jit::detail::vector_##name(x); } \
  DS_JIT_DETAIL_OVERLOAD(name)
#define DS_JIT_DETAIL_DECLARE_UNARY(name) \
  extern "C" double name(double);         \
  extern "C" float name##f(float);        \
  DS_JIT_DETAIL_OVERLOAD(name)
#define DS_JIT_DETAIL_DECLARE_BINARY(name) \
  extern "C" double name(double, double);  \
  extern "C" float name##f(float, float);  \
  DS_JIT_DETAIL_OVERLOAD(name)
DS_JIT_DETAIL_VECTOR_MATH(DS_JIT_DETAIL_DECLARE_VECTOR)
DS_JIT_DETAIL_UNARY_MATH(DS_JIT_DETAIL_DECLARE_UNARY)
DS_JIT_DETAIL_BINARY_MATH(DS_JIT_DETAIL_DECLARE_BINARY)

extern "C" double fma(double, double, double);
extern "C" float fmaf(float, float, float);
DS_JIT_DETAIL_OVERLOAD(fma)

DS_JIT_DETAIL_INLINE double rsqrt(double x) { return 1 / sqrt(x); }
DS_JIT_DETAIL_INLINE float rsqrtf(float x) { return 1 / sqrtf(x); }
DS_JIT_DETAIL_OVERLOAD(rsqrt)

DS_JIT_DETAIL_INLINE bool isnan(double x) { return __builtin_isnan(x); }
DS_JIT_DETAIL_INLINE bool isinf(double x) { return __builtin_isinf(x); }
DS_JIT_DETAIL_INLINE bool isfinite(double x) { return __builtin_isfinite(x); }

// In a namespace of their own, so that a program may still define these common names.
namespace ds_jit::detail::like_cuda {

template <class... T>
DS_JIT_DETAIL_INLINE auto abs(T... value) {
  return __builtin_elementwise_abs(+value...);
}

template <class T>
DS_JIT_DETAIL_INLINE float lgammaf(T value) {
  return __builtin_lgammaf(value);
}

template <class T>
DS_JIT_DETAIL_INLINE auto lgamma(T value) {
  if constexpr (computed_as_float<T>) {
    return __builtin_lgammaf(value);
  } else {
    return __builtin_lgamma(value);
  }
}

#define DS_JIT_DETAIL_DEFINE_EXTREME(name)                                 \
  template <class... T>                                                    \
  DS_JIT_DETAIL_INLINE auto name(T... values) {                            \
    using Common = decltype((+values + ...));                              \
    if constexpr (one_of<Common, float, double>) {                         \
      return f##name(static_cast<Common>(values)...);                      \
    } else {                                                               \
      return __builtin_elementwise_##name(static_cast<Common>(values)...); \
    }                                                                      \
  }
DS_JIT_DETAIL_DEFINE_EXTREME(min)
DS_JIT_DETAIL_DEFINE_EXTREME(max)

}  // namespace ds_jit::detail::like_cuda

using namespace ds_jit::detail::like_cuda;

#endif
