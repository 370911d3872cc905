#include "runtime/cpu_linker.h"
#include "runtime/elf_linker.h"

namespace ds_jit::runtime::cpu {

std::unique_ptr<Module> link(std::string_view object) { return link_elf(object); }

}  // namespace ds_jit::runtime::cpu
