// Lists what a CPU kernel's object defines that the program's other kernels must find at the same
// address.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "jit/elf_object.h"

namespace ds_jit::runtime::cpu {

struct Definition {
  enum class Kind : std::uint8_t {
    kVariable,
    kConstant,  // A __constant__ variable, which only the host writes.
    kFixed,     // Read-only data, ds_jit's own records, or a function whose address is taken.
  };

  std::string_view symbol;
  Kind kind;
  size_t section;
  size_t offset;
  size_t bytes;
  // It has the section to itself, and a name that is the same in every kernel's object.
  bool is_shareable;
};

std::vector<Definition> definitions_in(const jit::ElfObject& object);

// Whether a relocation of this code fills in the operand of `lea offset(%rip), register`.
bool is_in_lea(std::string_view code, const llvm::ELF::Elf64_Rela& relocation);

}  // namespace ds_jit::runtime::cpu
