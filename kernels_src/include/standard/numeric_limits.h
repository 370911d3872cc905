// Stands in for <limits> in kernels.
#pragma once

#include <ds_jit/detail/number_limits.h>

namespace std {
template <class Number>
struct numeric_limits : ds_jit::detail::limits_of<Number> {};
}  // namespace std
