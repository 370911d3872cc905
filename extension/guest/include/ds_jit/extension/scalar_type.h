// at::ScalarType and the C++ types that go with it, on both devices.
#pragma once

#include <ds_jit/extension/half.h>

// Its name, torch's number for it, and its size.
// clang-format off
#define DS_JIT_DETAIL_SCALAR_TYPES(apply)                                                        \
  apply(Byte, 0, 1) apply(Char, 1, 1) apply(Short, 2, 2) apply(Int, 3, 4) apply(Long, 4, 8)      \
  apply(Half, 5, 2) apply(Float, 6, 4) apply(Double, 7, 8) apply(ComplexHalf, 8, 4)              \
  apply(ComplexFloat, 9, 8) apply(ComplexDouble, 10, 16) apply(Bool, 11, 1) apply(QInt8, 12, 1)  \
  apply(QUInt8, 13, 1) apply(QInt32, 14, 4) apply(BFloat16, 15, 2) apply(Float8_e5m2, 23, 1)     \
  apply(Float8_e4m3fn, 24, 1) apply(Float8_e5m2fnuz, 25, 1) apply(Float8_e4m3fnuz, 26, 1)        \
  apply(UInt16, 27, 2) apply(UInt32, 28, 4) apply(UInt64, 29, 8)

#define DS_JIT_DETAIL_ELEMENT_TYPES(apply)                                                       \
  apply(Byte, uint8_t) apply(Char, int8_t) apply(Short, int16_t) apply(Int, int32_t)             \
  apply(Long, int64_t) apply(Half, c10::Half) apply(Float, float) apply(Double, double)          \
  apply(Bool, bool) apply(BFloat16, c10::BFloat16) apply(UInt16, uint16_t)                       \
  apply(UInt32, uint32_t) apply(UInt64, uint64_t)
// clang-format on

namespace c10 {

#define DS_JIT_DETAIL_ENUMERATOR(name, number, bytes) name = (number),
enum class ScalarType : signed char {
  DS_JIT_DETAIL_SCALAR_TYPES(DS_JIT_DETAIL_ENUMERATOR) Undefined = 127
};

#define DS_JIT_DETAIL_CONSTANT(name, number, bytes) constexpr ScalarType k##name = ScalarType::name;
DS_JIT_DETAIL_SCALAR_TYPES(DS_JIT_DETAIL_CONSTANT)

template <class Element>
struct CppTypeToScalarType;
template <class Element>
struct CppTypeToScalarType<const Element> : CppTypeToScalarType<Element> {};

namespace impl {
template <ScalarType>
struct ScalarTypeToCPPType;
template <ScalarType Type>
using ScalarTypeToCPPTypeT = typename ScalarTypeToCPPType<Type>::type;
}  // namespace impl

#define DS_JIT_DETAIL_TO_CPP(name, Element)   \
  template <>                                 \
  struct impl::ScalarTypeToCPPType<k##name> { \
    using type = Element;                     \
  };
DS_JIT_DETAIL_ELEMENT_TYPES(DS_JIT_DETAIL_TO_CPP)

#define DS_JIT_DETAIL_FROM_CPP(name, Element)    \
  template <>                                    \
  struct CppTypeToScalarType<Element> {          \
    static constexpr ScalarType value = k##name; \
  };
DS_JIT_DETAIL_ELEMENT_TYPES(DS_JIT_DETAIL_FROM_CPP)

}  // namespace c10

namespace at {

// The type in which to compute with elements, and the one in which to sum them on either device.
template <class Element>
struct OpMathType {
  using type = Element;
};
template <>
struct OpMathType<Half> : OpMathType<float> {};
template <>
struct OpMathType<BFloat16> : OpMathType<float> {};
template <class Element>
using opmath_type = typename OpMathType<Element>::type;

template <class Element, bool OnGpu, bool IsWhole = std::is_integral_v<Element>>
struct AccumulateType : OpMathType<Element> {};
template <class Element, bool OnGpu>
struct AccumulateType<Element, OnGpu, true> : OpMathType<int64_t> {};
template <>
struct AccumulateType<float, false, false> : OpMathType<double> {};
template <class Element, bool OnGpu>
using acc_type = typename AccumulateType<Element, OnGpu>::type;

template <class Whole>
constexpr Whole ceil_div(Whole dividend, Whole divisor) {
  return (dividend + divisor - 1) / divisor;
}

namespace cuda {
template <class Whole>
constexpr Whole ATenCeilDiv(Whole dividend, Whole divisor) {
  return ceil_div(dividend, divisor);
}
}  // namespace cuda

}  // namespace at
