// The functions of Sleef that torch's vectors call, for a torch that exports none, as on Windows.
// Those of activations stay vectorised. The others call the C library for each lane.
#pragma once

#include <ds_jit/detail/vector_math.h>
#include <immintrin.h>

#include <cmath>

namespace ds_jit::inductor {

template <class Vector, class Function, class... More>
[[gnu::always_inline]] inline Vector for_each_lane(Function function, Vector first, More... more) {
  using Real = __remove_cvref(decltype(first[0]));
  constexpr int kLanes = sizeof(Vector) / sizeof(Real);
  // The vectoriser reads arrays, and not the lanes of a vector.
  const Vector vectors[] = {first, more...};
  Real inputs[1 + sizeof...(More)][kLanes];
  Real results[kLanes];
  __builtin_memcpy(inputs, vectors, sizeof(vectors));
#pragma clang loop unroll(disable) vectorize_width(kLanes)
  for (int lane = 0; lane < kLanes; ++lane) {
    if constexpr (sizeof...(More) == 0) {
      results[lane] = function(inputs[0][lane]);
    } else {
      results[lane] = function(inputs[0][lane], inputs[1][lane]);
    }
  }
  return __builtin_bit_cast(Vector, results);
}

template <class Vector>
struct SineAndCosine {
  Vector x, y;
};

}  // namespace ds_jit::inductor

// Templates, so that only those in use are compiled, and only for a processor that has their type.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define DS_JIT_DETAIL_SLEEF_ONE(name, function)                                                   \
  template <class... Vectors>                                                                     \
  inline auto name(Vectors... vectors) {                                                          \
    return ds_jit::inductor::for_each_lane([](auto... x) { return function(x...); }, vectors...); \
  }
#define DS_JIT_DETAIL_SLEEF_WITH(name, precision, for_floats)       \
  DS_JIT_DETAIL_SLEEF_ONE(Sleef_##name##f8##precision, for_floats)  \
  DS_JIT_DETAIL_SLEEF_ONE(Sleef_##name##f16##precision, for_floats) \
  DS_JIT_DETAIL_SLEEF_ONE(Sleef_##name##d4##precision, std::name)   \
  DS_JIT_DETAIL_SLEEF_ONE(Sleef_##name##d8##precision, std::name)
#define DS_JIT_DETAIL_SLEEF(name, precision) DS_JIT_DETAIL_SLEEF_WITH(name, precision, std::name)
#define DS_JIT_DETAIL_SLEEF_SINCOS(lanes)                                                  \
  template <class Vector>                                                                  \
  inline ds_jit::inductor::SineAndCosine<Vector> Sleef_sincos##lanes##_u10(Vector angle) { \
    return {Sleef_sin##lanes##_u10(angle), Sleef_cos##lanes##_u10(angle)};                 \
  }
// NOLINTEND(bugprone-macro-parentheses)

DS_JIT_DETAIL_SLEEF_WITH(erf, _u10, ds_jit::detail::vector_erf)
DS_JIT_DETAIL_SLEEF_WITH(exp, _u10, ds_jit::detail::vector_exp)
DS_JIT_DETAIL_SLEEF_WITH(log, _u10, ds_jit::detail::vector_log)
DS_JIT_DETAIL_SLEEF_WITH(tanh, _u10, ds_jit::detail::vector_tanh)
// clang-format off
DS_JIT_DETAIL_SLEEF(acos, _u10) DS_JIT_DETAIL_SLEEF(acosh, _u10) DS_JIT_DETAIL_SLEEF(asin, _u10)
DS_JIT_DETAIL_SLEEF(asinh, _u10) DS_JIT_DETAIL_SLEEF(atan, _u10) DS_JIT_DETAIL_SLEEF(atan2, _u10)
DS_JIT_DETAIL_SLEEF(atanh, _u10) DS_JIT_DETAIL_SLEEF(cos, _u10) DS_JIT_DETAIL_SLEEF(cosh, _u10)
DS_JIT_DETAIL_SLEEF(exp2, _u10) DS_JIT_DETAIL_SLEEF(expm1, _u10) DS_JIT_DETAIL_SLEEF(lgamma, _u10)
DS_JIT_DETAIL_SLEEF(log10, _u10) DS_JIT_DETAIL_SLEEF(log1p, _u10) DS_JIT_DETAIL_SLEEF(log2, _u10)
DS_JIT_DETAIL_SLEEF(pow, _u10) DS_JIT_DETAIL_SLEEF(sin, _u10) DS_JIT_DETAIL_SLEEF(sinh, _u10)
DS_JIT_DETAIL_SLEEF(tan, _u10) DS_JIT_DETAIL_SLEEF(cos, _u35) DS_JIT_DETAIL_SLEEF(sin, _u35)
DS_JIT_DETAIL_SLEEF(erfc, _u15) DS_JIT_DETAIL_SLEEF(hypot, _u05) DS_JIT_DETAIL_SLEEF(copysign, )
DS_JIT_DETAIL_SLEEF(fmod, ) DS_JIT_DETAIL_SLEEF(nextafter, ) DS_JIT_DETAIL_SLEEF_SINCOS(f8)
DS_JIT_DETAIL_SLEEF_SINCOS(f16) DS_JIT_DETAIL_SLEEF_SINCOS(d4) DS_JIT_DETAIL_SLEEF_SINCOS(d8)
    // clang-format on
