#pragma once

#include <cstdint>
#include <string>

#include "platform/library.h"

namespace ds_jit::runtime::cpu {

// A portable kernel's entry point: runs the indices [begin, end).
using EntryPoint = DS_JIT_KERNEL_ABI void (*)(std::int64_t begin, std::int64_t end,
                                              void** arguments);

// Links an ELF object into this process for good, and returns the symbol's address. Throws
// CompileError if it needs anything but cpu::imports().
void* load_function(const std::string& object, const std::string& symbol);

}  // namespace ds_jit::runtime::cpu
