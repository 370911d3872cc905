// Lets compiled code, which follows System V's calling convention everywhere, call this library.
#pragma once

#include "platform/library.h"
#include "runtime/cpu/imports.h"

namespace ds_jit::runtime::cpu {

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

}  // namespace ds_jit::runtime::cpu
