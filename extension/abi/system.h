// What an extension's C library asks of the operating system.
#pragma once

#include "basics.h"

namespace ds_jit::abi {

// Bytes that each thread has for the support library. They start as zeros.
inline constexpr int kThreadBlockBytes = 512;

}  // namespace ds_jit::abi

// clang-format off
#define DS_JIT_DETAIL_SYSTEM_IMPORTS(apply)                       \
  apply(allocate, void*(Integer bytes))                           \
  apply(deallocate, void(void*))                                  \
  apply(thread_block, void*())                                    \
  apply(write, void(int descriptor, const char*, Integer bytes))  \
  apply(nanoseconds, Integer(bool steady))                        \
  apply(sleep, void(Integer nanoseconds))                         \
  apply(entropy, unsigned())
// clang-format on
