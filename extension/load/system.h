// Implements abi.h's DS_JIT_DETAIL_SYSTEM_IMPORTS.
#pragma once

#include "extension/abi.h"

namespace ds_jit::extension::system {

using abi::Integer;

void* allocate(Integer bytes) noexcept;
void deallocate(void* memory) noexcept;
void* thread_block() noexcept;
void write(int descriptor, const char* text, Integer bytes) noexcept;
Integer nanoseconds(bool steady) noexcept;
void sleep(Integer nanoseconds) noexcept;
unsigned entropy() noexcept;

}  // namespace ds_jit::extension::system
