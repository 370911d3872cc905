#include "runtime/elf_object.h"

#include "base/error.h"

namespace ds_jit::runtime::cpu {

using namespace llvm::ELF;

void refuse_to_link(std::string_view cause) {
  fail<CompileError>(
      "cannot link the CPU kernel ({}); it may call only its own functions and those of "
      "<ds_jit/kernel.h>, and may have no thread_local and no static that needs a constructor",
      cause);
}

ElfObject::ElfObject(std::string_view object) : object_(object) {
  const auto header = table<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr)).front();
  if (!header.checkMagic() || header.e_type != ET_REL || header.e_machine != EM_X86_64) {
    refuse_to_link("it is no x86-64 ELF object");
  }
  sections_ = table<Elf64_Shdr>(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  for (const Elf64_Shdr& section : sections_) {
    if ((section.sh_flags & SHF_TLS) != 0) refuse_to_link("it has thread-local data");
    if (section.sh_type == SHT_INIT_ARRAY || section.sh_type == SHT_FINI_ARRAY) {
      refuse_to_link("it has a global constructor or destructor");
    }
  }
}

std::string_view ElfObject::bytes(std::uint64_t offset, std::uint64_t size) const {
  if (offset > object_.size() || size > object_.size() - offset) refuse_to_link("it is cut short");
  return object_.substr(offset, size);
}

}  // namespace ds_jit::runtime::cpu
