// Explains a symbol that keeps an extension from linking, and finds its place in the source.
#pragma once

#include "jit/source.h"
#include "runtime/cpu/elf_linker.h"

namespace ds_jit::extension {

[[noreturn]] void refuse_symbol(const runtime::cpu::SymbolError& error, const jit::Source& source);

}  // namespace ds_jit::extension
