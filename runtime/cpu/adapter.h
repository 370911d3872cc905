// Lets compiled code, which follows System V's calling convention everywhere, call this library.
#pragma once

#include "platform/library.h"
#include "runtime/cpu/imports.h"

namespace ds_jit::runtime::cpu {

#ifdef _WIN32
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

// For Windows, Clang returns a long double through a pointer even in System V's convention, which
// has it on the x87 stack.
template <class... Parameters>
struct Adapter<long double(Parameters...)> {
  template <long double (*Function)(Parameters...)>
  DS_JIT_KERNEL_ABI static void call(Parameters... arguments) {
    const long double result = Function(arguments...);
    asm volatile("fldt %0" : : "m"(result));
  }
};

template <class... Parameters>
struct Adapter<_Complex long double(Parameters...)> {
  template <_Complex long double (*Function)(Parameters...)>
  DS_JIT_KERNEL_ABI static void call(Parameters... arguments) {
    const _Complex long double result = Function(arguments...);
    const long double real = __real__ result;
    const long double imaginary = __imag__ result;
    asm volatile("fldt %0; fldt %1" : : "m"(imaginary), "m"(real));
  }
};
#endif

template <class Signature, Signature* Function>
Import adapt(std::string_view name) {
#ifdef _WIN32
  return {name, reinterpret_cast<void*>(&Adapter<Signature>::template call<Function>)};
#else
  return {name, reinterpret_cast<void*>(Function)};
#endif
}

}  // namespace ds_jit::runtime::cpu
