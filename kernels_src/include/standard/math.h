// Stands in for <math.h> in kernels, with its constants and the std:: function names.
#pragma once

#include <ds_jit/detail/math.h>

#define M_E 2.718281828459045
#define M_LN2 0.6931471805599453
#define M_LOG2E 1.4426950408889634
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476
#define M_LOG10E 0.4342944819032518
#define M_LN10 2.302585092994046
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define HUGE_VALF INFINITY
#define HUGE_VAL static_cast<double>(INFINITY)

namespace std {
#define DS_JIT_DETAIL_USE(name) using ::name, ::name##f;
DS_JIT_DETAIL_VECTOR_MATH(DS_JIT_DETAIL_USE)
DS_JIT_DETAIL_UNARY_MATH(DS_JIT_DETAIL_USE)
DS_JIT_DETAIL_BINARY_MATH(DS_JIT_DETAIL_USE)
DS_JIT_DETAIL_USE(fma)
DS_JIT_DETAIL_USE(lgamma)
using ::abs, ::isfinite, ::isinf, ::isnan;
}  // namespace std
