// Links a CPU kernel into the process without LLVM. Windows uses this linker.
#pragma once

#include <memory>
#include <string_view>

#include "runtime/cpu/linker.h"

namespace ds_jit::runtime::cpu {

// Implements `link` on Windows, for which conda-forge has no LLVM, and building LLVM's ORC takes
// half an hour of CPU time. It links one position-independent x86-64 object, which is all that a
// kernel needs.
std::unique_ptr<Module> link_elf(const jit::ElfObject& object);

}  // namespace ds_jit::runtime::cpu
