// numeric_limits of the 16-bit types.
#pragma once

#include <ds_jit/extension/half.h>

namespace ds_jit::extension {

template <class Type, int Digits>
struct HalfLimits {
  static constexpr bool is_specialized = true, is_signed = true, is_integer = false;
  static constexpr bool has_infinity = true, has_quiet_NaN = true;
  static constexpr int digits = Digits, radix = 2;

  static constexpr Type min() { return of(kUnit); }
  static constexpr Type denorm_min() { return of(1); }
  static constexpr Type max() { return of(kInfinity - 1); }
  static constexpr Type lowest() { return of(0x8000 | (kInfinity - 1)); }
  static constexpr Type infinity() { return of(kInfinity); }
  static constexpr Type quiet_NaN() { return of(kInfinity | (kUnit / 2)); }
  static constexpr Type epsilon() { return of(0x4000 - (Digits * kUnit)); }

 private:
  static constexpr int kUnit = 1 << (Digits - 1);  // Of the exponent.
  static constexpr int kInfinity = 0x8000 - kUnit;
  static constexpr Type of(int bits) {
    return {static_cast<unsigned short>(bits), Type::from_bits()};
  }
};

}  // namespace ds_jit::extension

template <>
class std::numeric_limits<c10::Half> : public ds_jit::extension::HalfLimits<c10::Half, 11> {};
template <>
class std::numeric_limits<c10::BFloat16> : public ds_jit::extension::HalfLimits<c10::BFloat16, 8> {
};
