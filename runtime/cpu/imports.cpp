#include "runtime/cpu/imports.h"

#include <ds_jit/detail/math_functions.h>

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "platform/log.h"
#include "runtime/cpu/adapter.h"
#include "runtime/cpu/print.h"

namespace ds_jit::runtime::cpu {
namespace {

template <class Real>
void sine_and_cosine(Real angle, Real* sine, Real* cosine) {
  *sine = std::sin(angle);
  *cosine = std::cos(angle);
}

template <class Real>
Real power_of_ten(Real exponent) {
  return std::pow(Real{10}, exponent);
}

// What -ffast-math makes of a power with a whole exponent.
template <class Real>
Real whole_power(Real base, int exponent) {
  return static_cast<Real>(std::pow(static_cast<double>(base), exponent));
}

// A loop that looks for a zero among 32-bit values. Windows' own wcslen counts 16-bit ones.
size_t wide_length(const std::uint32_t* text) {
  size_t length = 0;
  for (const volatile std::uint32_t* each = text; *each != 0; ++each) ++length;
  return length;
}

void report_smashed_stack() {
  log::error("a CPU kernel wrote past the end of a local array");
  std::abort();
}

__extension__ using Int128 = __int128;
__extension__ using UInt128 = unsigned __int128;

template <class Integer>
Integer quotient(Integer dividend, Integer divisor) {
  return dividend / divisor;
}

template <class Integer>
Integer modulo(Integer dividend, Integer divisor) {
  return dividend % divisor;
}

template <class To, class From>
To converted(From value) {
  return static_cast<To>(value);
}

template <class To, class From>
Import conversion(std::string_view name) {
  return adapt<To(From), converted<To, From>>(name);
}

}  // namespace

#define DS_JIT_UNARY(name) \
  adapt<double(double), ::name>(#name), adapt<float(float), ::name##f>(#name "f"),
#define DS_JIT_BINARY(name) \
  adapt<double(double, double), ::name>(#name), adapt<float(float, float), ::name##f>(#name "f"),

std::vector<Import> imports() {
  return {
      // clang-format off
      DS_JIT_DETAIL_VECTOR_MATH(DS_JIT_UNARY)
      DS_JIT_DETAIL_UNARY_MATH(DS_JIT_UNARY)
      DS_JIT_DETAIL_BINARY_MATH(DS_JIT_BINARY)
      DS_JIT_UNARY(lgamma)
      // The optimiser may put these in place of other roundings.
      DS_JIT_UNARY(nearbyint)
      // clang-format on
      adapt<long long(double), ::llrint>("lrint"),  // A kernel's long has 64 bits on Windows too.
      adapt<long long(float), ::llrintf>("lrintf"),
      adapt<long long(double), ::llround>("lround"),
      adapt<long long(float), ::llroundf>("lroundf"),
      adapt<double(double, int), whole_power<double>>("__powidf2"),
      adapt<float(float, int), whole_power<float>>("__powisf2"),
      adapt<double(double, double, double), ::fma>("fma"),
      adapt<float(float, float, float), ::fmaf>("fmaf"),
      adapt<double(double, int), ::ldexp>("ldexp"),
      adapt<float(float, int), ::ldexpf>("ldexpf"),
      adapt<double(double), power_of_ten<double>>("exp10"),
      adapt<float(float), power_of_ten<float>>("exp10f"),
      adapt<void(double, double*, double*), sine_and_cosine<double>>("sincos"),
      adapt<void(float, float*, float*), sine_and_cosine<float>>("sincosf"),
      adapt<void*(void*, const void*, size_t), ::memcpy>("memcpy"),
      adapt<void*(void*, const void*, size_t), ::memmove>("memmove"),
      adapt<void*(void*, int, size_t), ::memset>("memset"),
      adapt<int(const void*, const void*, size_t), ::memcmp>("memcmp"),
      adapt<int(const void*, const void*, size_t), ::memcmp>("bcmp"),
      adapt<int(const char*, const detail::Printed*, int), print>("ds_jit_print"),
      adapt<size_t(const char*), ::strlen>("strlen"),
      adapt<size_t(const std::uint32_t*), wide_length>("wcslen"),
      adapt<void(), report_smashed_stack>("__stack_chk_fail"),
      adapt<Int128(Int128, Int128), quotient<Int128>>("__divti3"),
      adapt<Int128(Int128, Int128), modulo<Int128>>("__modti3"),
      adapt<UInt128(UInt128, UInt128), quotient<UInt128>>("__udivti3"),
      adapt<UInt128(UInt128, UInt128), modulo<UInt128>>("__umodti3"),
      conversion<Int128, float>("__fixsfti"),
      conversion<Int128, double>("__fixdfti"),
      conversion<UInt128, float>("__fixunssfti"),
      conversion<UInt128, double>("__fixunsdfti"),
      conversion<float, Int128>("__floattisf"),
      conversion<double, Int128>("__floattidf"),
      conversion<float, UInt128>("__floatuntisf"),
      conversion<double, UInt128>("__floatuntidf"),
      conversion<float, _Float16>("__extendhfsf2"),
      conversion<_Float16, float>("__truncsfhf2"),
      conversion<_Float16, double>("__truncdfhf2"),
  };
}

}  // namespace ds_jit::runtime::cpu
