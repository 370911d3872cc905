// The comparisons of c10::intrusive_ptr that its header leaves to C++20.
#pragma once

#if __cplusplus < 202002L
namespace c10 {

template <class A, class NullA, class B, class NullB>
bool operator!=(const intrusive_ptr<A, NullA>& a, const intrusive_ptr<B, NullB>& b) noexcept {
  return a.get() != b.get();
}
template <class Target, class Null>
bool operator!=(const intrusive_ptr<Target, Null>& pointer, std::nullptr_t) noexcept {
  return pointer.get() != nullptr;
}

}  // namespace c10
#endif
