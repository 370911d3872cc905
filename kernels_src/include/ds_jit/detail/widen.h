// `widen()->*operand` is the operand, as a float if it has 16 bits. jit/conditionals.h puts it
// before the operands of a `?:` that the compiler finds ambiguous.
#pragma once

#include <ds_jit/detail/float16.h>
#include <ds_jit/detail/traits.h>

namespace ds_jit::detail {

struct widen {};

template <class T>
inline constexpr bool has_16_bits = one_of<typename without_const<T>::type, half, bfloat16>;
template <class T>
inline constexpr bool has_16_bits<T&> = has_16_bits<T>;

template <class T>
constexpr only_if_t<has_16_bits<T>, float> operator->*(widen /*unused*/, T&& operand) {
  return operand;
}
template <class T>
constexpr only_if_t<!has_16_bits<T>, T> operator->*(widen /*unused*/, T&& operand) {
  return static_cast<T&&>(operand);
}

}  // namespace ds_jit::detail
