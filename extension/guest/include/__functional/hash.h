// GCC hashes a real number's bytes as it does a string's. See standard/hashing.cpp.
#pragma once

#include_next <__functional/hash.h>

_LIBCPP_BEGIN_NAMESPACE_STD

template <class Real>
struct __hash_of_bytes : __unary_function<Real, size_t> {
  size_t operator()(Real number) const noexcept { return __hash_memory(&number, sizeof number); }
};

template <>
struct __scalar_hash<float> : __hash_of_bytes<float> {};
template <>
struct __scalar_hash<double> : __hash_of_bytes<double> {};

_LIBCPP_END_NAMESPACE_STD
