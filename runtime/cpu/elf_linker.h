#pragma once

#include <memory>
#include <string_view>

#include "runtime/cpu/linker.h"

namespace ds_jit::runtime::cpu {

// `link` for Windows, where conda-forge has no LLVM and building ORC takes half an hour of
// CPU time. It links one position-independent x86-64 object, which is all that a kernel is.
std::unique_ptr<Module> link_elf(const jit::ElfObject& object);

}  // namespace ds_jit::runtime::cpu
