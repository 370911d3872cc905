#include "runtime/cpu_imports.h"

#include <ds_jit/detail/math_functions.h>

#include <cmath>
#include <cstring>

#include "platform/library.h"

namespace ds_jit::runtime::cpu {
namespace {

template <class Signature>
struct Adapter;

// Takes a call in the kernels' convention and makes it in this system's.
template <class Result, class... Parameters>
struct Adapter<Result(Parameters...)> {
  template <Result (*Function)(Parameters...)>
  DS_JIT_KERNEL_ABI static Result call(Parameters... arguments) {
    return Function(arguments...);
  }
};

template <class Signature, Signature* Function>
Import adapt(std::string_view name) {
  return {name, reinterpret_cast<void*>(&Adapter<Signature>::template call<Function>)};
}

template <class Real>
void sine_and_cosine(Real angle, Real* sine, Real* cosine) {
  *sine = std::sin(angle);
  *cosine = std::cos(angle);
}

template <class Real>
Real power_of_ten(Real exponent) {
  return std::pow(Real{10}, exponent);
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
      // clang-format on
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
      adapt<size_t(const char*), ::strlen>("strlen"),
  };
}

}  // namespace ds_jit::runtime::cpu
