#pragma once

#include <string_view>

namespace ds_jit::runtime::cpu {

// load_function for Windows, where conda-forge has no LLVM and building ORC takes half an hour of
// CPU time. It links one position-independent x86-64 object, which is all that a kernel is.
void* link_elf(std::string_view object, std::string_view symbol);

}  // namespace ds_jit::runtime::cpu
