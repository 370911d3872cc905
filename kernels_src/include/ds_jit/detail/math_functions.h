// The C maths functions of a portable kernel; each also exists with an `f` suffix. The CPU loader
// reads the same lists.
#pragma once

// clang-format off
// On the CPU, the float forms of these are in vector_math.h.
#define DS_JIT_DETAIL_VECTOR_MATH(apply) apply(exp) apply(log) apply(tanh) apply(erf)

#define DS_JIT_DETAIL_UNARY_MATH(apply)                                                    \
  apply(sqrt) apply(cbrt) apply(fabs) apply(floor) apply(ceil) apply(trunc) apply(round)   \
  apply(rint) apply(exp2) apply(expm1) apply(log2) apply(log10) apply(log1p) apply(sin)    \
  apply(cos) apply(tan) apply(asin) apply(acos) apply(atan) apply(sinh) apply(cosh)        \
  apply(asinh) apply(acosh) apply(atanh) apply(erfc) apply(tgamma)

#define DS_JIT_DETAIL_BINARY_MATH(apply) \
  apply(pow) apply(fmin) apply(fmax) apply(fmod) apply(atan2) apply(hypot) apply(copysign)
// clang-format on
