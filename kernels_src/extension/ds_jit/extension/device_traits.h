// Stands in for <cuda/std/type_traits>, which takes NVRTC a second to parse. It has what cuRAND
// needs, and the little that many kernels use.
#pragma once

#include <ds_jit/detail/number_limits.h>

// device.h defines these as nvcc does.
#undef INFINITY
#undef NAN

#define DS_JIT_DETAIL_HAS_CCCL

namespace cuda::std {

// Where infinity would not be a constant, a kernel that uses this fails, and so gets CCCL's.
template <class Number>
class numeric_limits;
#ifdef DS_JIT_DETAIL_HAS_BIT_CAST
template <class Number>
class numeric_limits : public ds_jit::detail::limits_of<Number> {};
#endif

template <bool Condition, class T = void>
struct enable_if {};
template <class T>
struct enable_if<true, T> {
  using type = T;
};
template <bool Condition, class T = void>
using enable_if_t = typename enable_if<Condition, T>::type;

template <class T, class U>
inline constexpr bool is_same_v = false;
template <class T>
inline constexpr bool is_same_v<T, T> = true;
template <class T, class U>
struct is_same {
  static constexpr bool value = is_same_v<T, U>;
};

template <class First, class Second>
struct pair {
  constexpr pair() : first(), second() {}
  constexpr pair(const First& first, const Second& second) : first(first), second(second) {}

  First first;
  Second second;
};

}  // namespace cuda::std
