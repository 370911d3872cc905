// Provides integer division that rounds up.
#pragma once

#include <cstdint>

namespace ds_jit {

// For a value of 0 or more, and a divisor of 1 or more.
constexpr std::int64_t ceil_divide(std::int64_t value, std::int64_t divisor) {
  return (value / divisor) + (value % divisor == 0 ? 0 : 1);
}

constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return ceil_divide(value, multiple) * multiple;
}

}  // namespace ds_jit
