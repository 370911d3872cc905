// The functions of the system's C library that an extension may call, beyond those of a kernel.
#pragma once

#include <vector>

#include "runtime/cpu/imports.h"

namespace ds_jit::extension {

// They include abi.h's DS_JIT_DETAIL_SYSTEM_IMPORTS. The support library has the rest of C.
std::vector<runtime::cpu::Import> c_imports();

}  // namespace ds_jit::extension
