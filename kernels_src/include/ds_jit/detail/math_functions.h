// The C maths functions of a portable kernel; each also exists with an `f` suffix. The CPU loader
// reads the same lists.
#pragma once

// clang-format off
#define DS_JIT_DETAIL_UNARY_MATH(apply)                                                    \
  apply(sqrt) apply(cbrt) apply(fabs) apply(floor) apply(ceil) apply(trunc) apply(round)   \
  apply(rint) apply(exp) apply(exp2) apply(expm1) apply(log) apply(log2) apply(log10)      \
  apply(log1p) apply(sin) apply(cos) apply(tan) apply(asin) apply(acos) apply(atan)        \
  apply(sinh) apply(cosh) apply(tanh) apply(erf) apply(erfc)

#define DS_JIT_DETAIL_BINARY_MATH(apply) \
  apply(pow) apply(fmin) apply(fmax) apply(fmod) apply(atan2) apply(hypot) apply(copysign)
// clang-format on
