// The two 16-bit floating-point types. They only store: arithmetic converts to float, and
// assignment rounds back to nearest even.
#pragma once

#include <ds_jit/detail/config.h>
#include <ds_jit/detail/traits.h>

namespace ds_jit {
namespace detail {

#ifdef __CUDACC__
DS_JIT_DETAIL_CONSTEXPR unsigned bits_of(float value) {
  DS_JIT_DETAIL_IF_CONSTANT(__builtin_bit_cast(unsigned, value));
  return __float_as_uint(value);
}
DS_JIT_DETAIL_CONSTEXPR float float_from(unsigned bits) {
  DS_JIT_DETAIL_IF_CONSTANT(__builtin_bit_cast(float, bits));
  return __uint_as_float(bits);
}
#else
DS_JIT_DETAIL_CONSTEXPR unsigned bits_of(float value) {
  return __builtin_bit_cast(unsigned, value);
}
DS_JIT_DETAIL_CONSTEXPR float float_from(unsigned bits) { return __builtin_bit_cast(float, bits); }
#endif

// For constants, and for a CPU without conversion instructions. Both are free of branches, so that
// loops still vectorise.

constexpr unsigned kHalfExponentShift = (127U - 15U) << 23;

DS_JIT_DETAIL_CONSTEXPR float widen_half_by_bits(unsigned short bits) {
  const unsigned magnitude = bits & 0x7fffU;
  const unsigned subnormal = bits_of(static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F);
  const unsigned normal = (magnitude << 13) + kHalfExponentShift;
  const unsigned finite = magnitude < 0x400U ? subnormal : normal;
  const unsigned widened = magnitude >= 0x7c00U ? normal | 0x7f800000U : finite;
  return float_from(widened | ((bits & 0x8000U) << 16));
}

DS_JIT_DETAIL_CONSTEXPR unsigned short round_to_half_by_bits(float value) {
  const unsigned magnitude = bits_of(value) & 0x7fffffffU;
  // Floats near 0.5 are 2^-24 apart, as subnormal halves are, so the addition does the rounding.
  const unsigned subnormal = bits_of(float_from(magnitude) + 0.5F) - bits_of(0.5F);
  const unsigned normal =
      (magnitude - kHalfExponentShift + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
  const unsigned finite = magnitude < bits_of(0x1p-14F) ? subnormal : normal;
  const unsigned special = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
  const unsigned rounded = magnitude >= bits_of(0x1p16F) ? special : finite;
  return static_cast<unsigned short>(rounded | ((bits_of(value) >> 16) & 0x8000U));
}

#if defined(__CUDACC__)

DS_JIT_DETAIL_INLINE float widen_half(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

DS_JIT_DETAIL_INLINE unsigned short round_to_half(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

#elif defined(__F16C__) || defined(__aarch64__)

DS_JIT_DETAIL_INLINE float widen_half(unsigned short bits) {
  return __builtin_bit_cast(_Float16, bits);
}

DS_JIT_DETAIL_INLINE unsigned short round_to_half(float value) {
  return __builtin_bit_cast(unsigned short, static_cast<_Float16>(value));
}

#else

DS_JIT_DETAIL_INLINE float widen_half(unsigned short bits) { return widen_half_by_bits(bits); }
DS_JIT_DETAIL_INLINE unsigned short round_to_half(float value) {
  return round_to_half_by_bits(value);
}

#endif

// The upper half of the result is the nearest bfloat16.
DS_JIT_DETAIL_CONSTEXPR unsigned add_bfloat16_rounding(float value) {
  return bits_of(value) + 0x7fffU + ((bits_of(value) >> 16) & 1U);
}

DS_JIT_DETAIL_CONSTEXPR unsigned short round_to_bfloat16_by_bits(float value) {
  // Rounding could carry a NaN's payload into its sign, so a NaN becomes the one with all bits set.
  const unsigned nan_mask = value != value ? ~0U : 0U;
  return static_cast<unsigned short>((add_bfloat16_rounding(value) | nan_mask) >> 16);
}

DS_JIT_DETAIL_INLINE unsigned short round_to_bfloat16(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  unsigned short bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  return round_to_bfloat16_by_bits(value);
#endif
}

// Gives a storage type the compound assignments of float.
template <class Self>
struct assignable_as_float {
  Self& operator+=(float other) { return self() = self() + other; }
  Self& operator-=(float other) { return self() = self() - other; }
  Self& operator*=(float other) { return self() = self() * other; }
  Self& operator/=(float other) { return self() = self() / other; }
  Self& operator++() { return *this += 1; }
  Self& operator--() { return *this -= 1; }
  Self operator++(int) { return replace(self() + 1); }
  Self operator--(int) { return replace(self() - 1); }

 private:
  Self& self() { return static_cast<Self&>(*this); }

  Self replace(float value) {
    const Self old = self();
    self() = value;
    return old;
  }
};

}  // namespace detail

class bfloat16;

class half : public detail::assignable_as_float<half> {
 public:
  half() = default;
  DS_JIT_DETAIL_CONSTEXPR half(float value) : bits_(rounded(value)) {}
  DS_JIT_DETAIL_CONSTEXPR operator float() const {
    DS_JIT_DETAIL_IF_CONSTANT(detail::widen_half_by_bits(bits_));
    return detail::widen_half(bits_);
  }

  // A template, or a float would have two ways here.
  template <class Other, class = detail::only_if_t<detail::same<Other, bfloat16>, void>>
  DS_JIT_DETAIL_CONSTEXPR half(Other value) : half(static_cast<float>(value)) {}

 private:
  static DS_JIT_DETAIL_CONSTEXPR unsigned short rounded(float value) {
    // Arithmetic on a NaN is no constant expression.
    DS_JIT_DETAIL_IF_CONSTANT(value != value ? 0x7e00 : detail::round_to_half_by_bits(value));
    return detail::round_to_half(value);
  }

  unsigned short bits_;
};

class bfloat16 : public detail::assignable_as_float<bfloat16> {
 public:
  bfloat16() = default;
  DS_JIT_DETAIL_CONSTEXPR bfloat16(float value) : bits_(rounded(value)) {}
  DS_JIT_DETAIL_CONSTEXPR operator float() const {
    return detail::float_from(unsigned{bits_} << 16);
  }

  template <class Other, class = detail::only_if_t<detail::same<Other, half>, void>>
  DS_JIT_DETAIL_CONSTEXPR bfloat16(Other value) : bfloat16(static_cast<float>(value)) {}

 private:
  static DS_JIT_DETAIL_CONSTEXPR unsigned short rounded(float value) {
    DS_JIT_DETAIL_IF_CONSTANT(detail::round_to_bfloat16_by_bits(value));
    return detail::round_to_bfloat16(value);
  }

  unsigned short bits_;
};

}  // namespace ds_jit
