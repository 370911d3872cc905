// The little of <type_traits> that these headers need.
#pragma once

namespace ds_jit::detail {

template <class A, class B>
inline constexpr bool same = false;
template <class A>
inline constexpr bool same<A, A> = true;

template <class T, class... Candidates>
inline constexpr bool one_of = (same<T, Candidates> || ...);

template <class T>
inline constexpr bool is_integer =
    one_of<T, char, signed char, short, int, long, long long, unsigned char, unsigned short,
           unsigned, unsigned long, unsigned long long>;

template <bool Condition, class T>
struct only_if {};
template <class T>
struct only_if<true, T> {
  using type = T;
};
template <bool Condition, class T>
// NOLINTNEXTLINE(readability-redundant-typename): kernels are C++17, which needs it.
using only_if_t = typename only_if<Condition, T>::type;

template <class T>
struct without_const {
  using type = T;
};
template <class T>
struct without_const<const T> : without_const<T> {};

// Keeps a parameter out of template argument deduction.
template <class T>
using exactly = only_if_t<true, T>;

}  // namespace ds_jit::detail
