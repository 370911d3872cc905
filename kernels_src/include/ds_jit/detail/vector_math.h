// The functions that activations are made of, for the CPU. A call to the C library would keep a
// loop from being vectorised; these have no calls or branches, and are good to 2 ulp. The
// coefficients are minimax fits.
#pragma once

#include <ds_jit/detail/float16.h>

// -ffast-math would cancel the additions that round, and reorder the sums that keep the precision.
#pragma float_control(precise, on, push)

namespace ds_jit::detail {

// ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
constexpr float kLn2High = 0x1.62ep-1F;
constexpr float kLn2Low = 0x1.0bfbe8p-15F;

template <class... Higher>
DS_JIT_DETAIL_INLINE float polynomial(float x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return constant;
  } else {
    return constant + (x * polynomial(x, higher...));
  }
}

DS_JIT_DETAIL_INLINE float vector_exp(float x) {
  x = x < -105 ? -105 : x;
  x = x > 89 ? 89 : x;
  // Floats this large are whole numbers, so the addition rounds, and leaves the result in the bits.
  // It also adds the biases of two exponents.
  constexpr float kRounder = 0x1.8p23F + (2 * 127);
  const unsigned biased = bits_of((x * 1.44269504F) + kRounder);
  const auto exponent = static_cast<int>(biased - bits_of(kRounder));
  const auto whole = static_cast<float>(exponent);
  const float rest = x - (whole * kLn2High) - (whole * kLn2Low);
  const float mantissa = polynomial(rest, 1.0F, 1.0F, 0.5F, 0.166665182F, 0.041666206F,
                                    0.00836890191F, 0.00139505079F);
#if defined(__AVX512F__) && __has_builtin(__builtin_elementwise_ldexp)
  return __builtin_elementwise_ldexp(mantissa, exponent);  // One instruction.
#else
  // In two factors, so that the result can be subnormal or infinite.
  const unsigned lower = (biased >> 1) << 23;
  return mantissa * float_from(lower) * float_from((biased << 23) - lower);
#endif
}

DS_JIT_DETAIL_INLINE float vector_log(float x) {
  const bool subnormal = x < 0x1p-126F;
  const unsigned bits = bits_of(subnormal ? x * 0x1p23F : x);
  // x is 2^exponent * (1 + rest), with 1 + rest between the square roots of a half and of two.
  const int exponent = static_cast<int>(bits - bits_of(0.707106781F)) >> 23;
  const float rest = float_from(bits - (static_cast<unsigned>(exponent) << 23)) - 1;
  const auto whole = static_cast<float>(subnormal ? exponent - 23 : exponent);
  // log(1 + rest) is 2 atanh(ratio).
  const float ratio = rest / (2 + rest);
  const float square = ratio * ratio;
  const float curve = square * polynomial(square, 0.666666865F, 0.399887145F, 0.295827508F);
  const float result = (whole * kLn2High) + (rest - (ratio * (rest - curve)) + (whole * kLn2Low));
  const float not_positive = x == 0 ? -__builtin_inff() : __builtin_nanf("");
  return x > 0 ? (x == __builtin_inff() ? x : result) : not_positive;
}

DS_JIT_DETAIL_INLINE float vector_tanh(float x) {
  const float size = __builtin_fabsf(x);
  const float square = x * x;
  const float curve = polynomial(square, -0.333332837F, 0.133315146F, -0.0537451394F, 0.0206551999F,
                                 -0.00572160725F);
  const float near = size + (size * square * curve);
  const float far = 1 - (2 / (vector_exp(2 * size) + 1));
  return __builtin_copysignf(size < 0.625F ? near : far, x);
}

DS_JIT_DETAIL_INLINE float vector_erf(float x) {
  const float size = __builtin_fabsf(x);
  const float curve = polynomial(x * x, 0.128379166F, -0.37612626F, 0.112836003F, -0.0268544443F,
                                 0.00518953567F, -0.000802084222F, 7.88912294e-05F);
  // The fourth root of 1 - erf(x) is smooth enough for a polynomial. Past 3.92 the result is 1.
  const float root = polynomial((size > 3.92F ? 3.92F : size) - 1, 0.629769504F, -0.415485412F,
                                0.00432420708F, 0.0508100763F, -0.00372916972F, -0.00549137732F,
                                0.00132740778F, 2.21433329e-05F, -2.50620524e-05F);
  const float far = 1 - ((root * root) * (root * root));
  return __builtin_copysignf(size < 1 ? size + (size * curve) : far, x);
}

}  // namespace ds_jit::detail

#pragma float_control(pop)
