// Gives printf to CPU kernels, and lets it take the 16-bit types on both devices.
#pragma once

#include <ds_jit/detail/math.h>
#include <ds_jit/detail/printed.h>

#ifndef __CUDACC__
extern "C" int ds_jit_print(const char* format, const ds_jit::detail::Printed* values, int count);
#endif

namespace ds_jit::detail::printing {

#ifdef DS_JIT_DETAIL_REHEARSAL

// The real one passes its values in local memory, which jit/team_rehearsal.h would see as changed.
template <class... Values>
DS_JIT_DETAIL_INLINE int printf(const char* /*format*/, Values... /*values*/) {
  asm volatile("//!prints");
  return 0;
}

#elif defined(__CUDACC__)

template <class... Values, class = only_if_t<(one_of<Values, half, bfloat16> || ...), void> >
DS_JIT_DETAIL_INLINE int printf(const char* format, Values... values) {
  return ::printf(format, static_cast<compute_t<Values> >(values)...);
}

#else

template <class Value>
DS_JIT_DETAIL_INLINE Printed as_printed(Value value) {
  if constexpr (computed_as_float<Value> || same<Value, double>) {
    return {.kind = Printed::kReal, .real = value};
  } else if constexpr (one_of<Value, char*, const char*>) {
    return {.kind = Printed::kText, .address = value};
  } else if constexpr (__is_pointer(Value) || same<Value, decltype(nullptr)>) {
    return {.kind = Printed::kAddress, .address = value};
  } else {
    return {.kind = Printed::kInteger, .integer = static_cast<long long>(value)};
  }
}

template <class... Values>
DS_JIT_DETAIL_INLINE int printf(const char* format, Values... values) {
  const Printed printed[]{as_printed(values)..., {}};
  return ds_jit_print(format, printed, sizeof...(Values));
}

#endif

}  // namespace ds_jit::detail::printing

// In a namespace of its own, so that a program may still define the name.
using namespace ds_jit::detail::printing;
