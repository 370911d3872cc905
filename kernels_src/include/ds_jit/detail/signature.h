// Has the compiler itself describe a kernel's parameters.
//
// The mangled name of `described<codes<...>>` spells out one number for each parameter. The host
// reads that name from the compiler's output, so it needs no parser and no patched compiler.
#pragma once

#include <ds_jit/detail/float16.h>
#include <ds_jit/detail/parameter.h>
#include <ds_jit/detail/span.h>

namespace ds_jit::detail {

template <class A, class B>
inline constexpr bool same = false;
template <class A>
inline constexpr bool same<A, A> = true;

template <class T, class... Candidates>
inline constexpr bool one_of = (same<T, Candidates> || ...);

template <class T>
constexpr DType dtype_of() {
  if constexpr (one_of<T, char, signed char, short, int, long, long long, unsigned char,
                       unsigned short, unsigned, unsigned long, unsigned long long>) {
    constexpr DType narrowest = T(-1) > T(0) ? DType::kUInt8 : DType::kInt8;
    constexpr int doublings = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
    return static_cast<DType>(static_cast<int>(narrowest) + doublings);
  } else {
    return same<T, void>       ? DType::kVoid
           : same<T, bool>     ? DType::kBool
           : same<T, half>     ? DType::kFloat16
           : same<T, bfloat16> ? DType::kBFloat16
           : same<T, float>    ? DType::kFloat32
           : same<T, double>   ? DType::kFloat64
                               : DType::kOther;
  }
}

// What the host passes for a parameter: a portable kernel may take a const reference instead.
template <class T>
struct passed {
  using type = T;
};
template <class T>
struct passed<const T&> : passed<T> {};
template <class T>
struct passed<T* __restrict__> : passed<T*> {};
template <class T>
using passed_t = typename passed<T>::type;

template <class T>
struct parameter_of {
  static constexpr Parameter value{Passing::kValue, dtype_of<T>(), false, sizeof(T)};
};
template <class T>
struct parameter_of<T*> {
  static constexpr Parameter value{Passing::kPointer, dtype_of<T>(), true, sizeof(T*)};
};
template <class T>
struct parameter_of<const T*> {
  static constexpr Parameter value{Passing::kPointer, dtype_of<T>(), false, sizeof(T*)};
};
template <class T>
struct parameter_of<span<T>> {
  static constexpr Parameter element = parameter_of<T*>::value;
  static constexpr Parameter value{Passing::kSpan, element.dtype, element.writable,
                                   sizeof(span<T>)};
};

template <unsigned... Codes>
struct codes {};

template <class... Parameters>
codes<parameter_of<passed_t<Parameters>>::value.encode()...> signature_of(void (*)(Parameters...));

#ifdef __CUDACC__
template <class Codes>
__device__ char described;
#else
template <class Codes>
char described;
#endif

}  // namespace ds_jit::detail
