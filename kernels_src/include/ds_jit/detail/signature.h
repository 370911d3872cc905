// Has the compiler itself describe a kernel's parameters.
//
// The mangled name of `described<codes<...>>` spells out one number for each parameter. The host
// reads that name from the compiler's output, so it needs no parser and no patched compiler.
#pragma once

#include <ds_jit/detail/float16.h>
#include <ds_jit/detail/parameter.h>
#include <ds_jit/detail/span.h>
#include <ds_jit/detail/traits.h>

// CUDA's own 16-bit types, whether or not the program includes them.
// NOLINTBEGIN(bugprone-reserved-identifier)
struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_bfloat162;
// NOLINTEND(bugprone-reserved-identifier)

namespace ds_jit::detail {

// The members of CUDA's floating-point vectors. Its integer ones often carry other types' bytes.
template <class T>
struct scalar_of {
  using type = T;
};
// Plain char stands for any array's bytes.
template <>
struct scalar_of<char> : scalar_of<void> {};
#ifdef __CUDACC__
#define DS_JIT_DETAIL_VECTOR(vector, scalar) \
  template <>                                \
  struct scalar_of<vector> : scalar_of<scalar> {};
DS_JIT_DETAIL_VECTOR(float2, float)
DS_JIT_DETAIL_VECTOR(float3, float)
DS_JIT_DETAIL_VECTOR(float4, float)
DS_JIT_DETAIL_VECTOR(double2, double)
DS_JIT_DETAIL_VECTOR(__half2, half)
DS_JIT_DETAIL_VECTOR(__nv_bfloat162, bfloat16)
#endif

template <class T>
constexpr DType dtype_of() {
  if constexpr (__is_enum(T)) {
    return dtype_of<__underlying_type(T)>();
  } else if constexpr (is_integer<T>) {
    constexpr DType narrowest = T(-1) > T(0) ? DType::kUInt8 : DType::kInt8;
    constexpr int doublings = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
    return static_cast<DType>(static_cast<int>(narrowest) + doublings);
  } else {
    return same<T, void>                        ? DType::kVoid
           : same<T, bool>                      ? DType::kBool
           : one_of<T, half, __half>            ? DType::kFloat16
           : one_of<T, bfloat16, __nv_bfloat16> ? DType::kBFloat16
           : same<T, float>                     ? DType::kFloat32
           : same<T, double>                    ? DType::kFloat64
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
  static_assert(sizeof(T) <= Parameter::kMaxSize, "this struct is too large; pass it by pointer");
  static constexpr Parameter value{Passing::kValue, dtype_of<T>(), false, sizeof(T)};
};
// 1 for a type that is only declared.
template <class T, class = decltype(sizeof(char))>
inline constexpr unsigned alignment_of = 1;
template <class T>
inline constexpr unsigned alignment_of<T, decltype(sizeof(T))> = alignof(T);

template <class T>
struct parameter_of<T*> {
  static constexpr Parameter value{Passing::kPointer, dtype_of<typename scalar_of<T>::type>(), true,
                                   sizeof(T*), alignment_of<T>};
};
template <class T>
struct parameter_of<volatile T*> : parameter_of<T*> {};
template <class T>
struct parameter_of<const T*> {
  static constexpr Parameter element = parameter_of<T*>::value;
  static constexpr Parameter value{Passing::kPointer, element.dtype, false, sizeof(T*),
                                   element.alignment};
};
template <class T>
struct parameter_of<const volatile T*> : parameter_of<const T*> {};
template <class T>
struct parameter_of<span<T>> {
  static constexpr Parameter element = parameter_of<T*>::value;
  // The host counts numbers, so it cannot size a span of vectors.
  static constexpr DType dtype = dtype_of<typename without_const<T>::type>();
  static constexpr Parameter value{Passing::kSpan, dtype, element.writable, sizeof(span<T>),
                                   element.alignment};
};

template <unsigned... Codes>
struct codes {};

template <unsigned... First, unsigned... Second>
codes<First..., Second...> operator+(codes<First...>, codes<Second...>);

// members.h adds the members of a struct.
template <class T, class = void>
struct codes_of {
  using type = codes<parameter_of<T>::value.encode()>;
};

template <class... Lists>
auto joined(Lists... lists) -> decltype((codes<>() + ... + lists));

template <class... Parameters>
auto signature_of(void (*)(Parameters...))
    -> decltype(joined(typename codes_of<passed_t<Parameters>>::type()...));

#ifdef __CUDACC__
template <class Codes>
__device__ char described;
#else
template <class Codes>
char described;
#endif

}  // namespace ds_jit::detail
