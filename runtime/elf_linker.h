#pragma once

#include <memory>
#include <string_view>

#include "runtime/cpu_linker.h"

namespace ds_jit::runtime::cpu {

// `link` for Windows, where conda-forge has no LLVM and building ORC takes half an hour of
// CPU time. It links one position-independent x86-64 object, which is all that a kernel is.
std::unique_ptr<Module> link_elf(std::string_view object);

}  // namespace ds_jit::runtime::cpu
