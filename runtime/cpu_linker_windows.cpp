#include "runtime/cpu_linker.h"
#include "runtime/elf_linker.h"

namespace ds_jit::runtime::cpu {

void* load_function(const std::string& object, const std::string& symbol) {
  return link_elf(object, symbol);
}

}  // namespace ds_jit::runtime::cpu
