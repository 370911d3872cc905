// libc++ and GCC make the same two numbers from two uniform ones, but return them in opposite
// orders.
#pragma once

#include <__random/uniform_real_distribution.h>

_LIBCPP_BEGIN_NAMESPACE_STD

template <class Real>
class __swapped_pairs {
 public:
  __swapped_pairs(Real a, Real b) : uniform_(a, b) {}

  template <class Engine>
  Real operator()(Engine& engine) {
    is_held_ = !is_held_;
    if (!is_held_) return held_;
    held_ = uniform_(engine);
    return uniform_(engine);
  }

 private:
  uniform_real_distribution<Real> uniform_;
  Real held_{};
  bool is_held_ = false;
};

_LIBCPP_END_NAMESPACE_STD

#define uniform_real_distribution __swapped_pairs
#include_next <__random/normal_distribution.h>
#undef uniform_real_distribution
