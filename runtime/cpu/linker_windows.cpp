#include "runtime/cpu/elf_linker.h"
#include "runtime/cpu/linker.h"

namespace ds_jit::runtime::cpu {

std::unique_ptr<Module> link(const jit::ElfObject& object) { return link_elf(object); }

}  // namespace ds_jit::runtime::cpu
