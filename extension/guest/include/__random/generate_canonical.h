// libc++'s may round up to 1. GCC's never does.
#pragma once

#define generate_canonical __libcxx_generate_canonical
#include_next <__random/generate_canonical.h>
#undef generate_canonical

_LIBCPP_BEGIN_NAMESPACE_STD

template <class Real, size_t kBits, class Engine>
Real generate_canonical(Engine& engine) {
  const Real number = std::__libcxx_generate_canonical<Real, kBits>(engine);
  return number < 1 ? number : 1 - (numeric_limits<Real>::epsilon() / 2);
}

_LIBCPP_END_NAMESPACE_STD
