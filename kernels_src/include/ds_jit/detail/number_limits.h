// The ranges of the number types. <limits> gives them to kernels as std::numeric_limits.
#pragma once

#include <ds_jit/detail/math.h>

namespace ds_jit::detail {

template <class T>
struct integer_limits {
  static constexpr bool is_specialized = true, is_integer = true, is_signed = T(-1) < T(0);
  static constexpr bool has_infinity = false, has_quiet_NaN = false;
  static constexpr int digits = same<T, bool> ? 1 : (8 * sizeof(T)) - (is_signed ? 1 : 0);

  static constexpr T max() { return static_cast<T>(~0ULL >> (64 - digits)); }
  static constexpr T min() { return static_cast<T>(is_signed ? ~(~0ULL >> (64 - digits)) : 0); }
  static constexpr T lowest() { return min(); }
  static constexpr T epsilon() { return 0; }
  static constexpr T infinity() { return 0; }
  static constexpr T quiet_NaN() { return 0; }
};

constexpr double two_to_the(int exponent) {
  double power = 1;
  for (int i = 0; i < exponent; ++i) power *= 2;
  for (int i = 0; i > exponent; --i) power /= 2;
  return power;
}

template <class T, int Digits, int MaxExponent>
struct float_limits {
  static constexpr bool is_specialized = true, is_integer = false, is_signed = true;
  static constexpr bool has_infinity = true, has_quiet_NaN = true;
  static constexpr int digits = Digits;

  static constexpr T max() { return narrow(kMax); }
  static constexpr T lowest() { return narrow(-kMax); }
  static constexpr T min() { return narrow(kMin); }
  static constexpr T denorm_min() { return narrow(kMin * kEpsilon); }
  static constexpr T epsilon() { return narrow(kEpsilon); }
  static DS_JIT_DETAIL_CONSTEXPR T infinity() { return float_from(0x7f800000U); }
  static DS_JIT_DETAIL_CONSTEXPR T quiet_NaN() { return float_from(0x7fc00000U); }

 private:
  static constexpr double kEpsilon = two_to_the(1 - Digits);
  static constexpr double kMin = two_to_the(2 - MaxExponent);
  static constexpr double kMax = (2 - kEpsilon) * two_to_the(MaxExponent - 1);

  static constexpr T narrow(double value) { return static_cast<compute_t<T>>(value); }
};

template <class T>
auto choose_limits() {
  if constexpr (same<T, half>) {
    return float_limits<T, 11, 16>();
  } else if constexpr (same<T, bfloat16>) {
    return float_limits<T, 8, 128>();
  } else if constexpr (same<T, float>) {
    return float_limits<T, 24, 128>();
  } else if constexpr (same<T, double>) {
    return float_limits<T, 53, 1024>();
  } else {
    static_assert(is_integer<T> || same<T, bool>, "there are limits only for the number types");
    return integer_limits<T>();
  }
}

template <class T>
using limits_of = decltype(choose_limits<typename without_const<T>::type>());

}  // namespace ds_jit::detail
