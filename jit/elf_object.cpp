#include "jit/elf_object.h"

#include <llvm/Support/LEB128.h>

#include <set>
#include <utility>

#include "base/error.h"

namespace ds_jit::jit {

using namespace llvm::ELF;

void refuse_to_link(std::string_view cause) {
  fail<CompileError>(
      "cannot link the CPU kernel ({}); it may call only its own functions and those of "
      "<ds_jit/kernel.h>, and may have no thread_local and no static that needs a constructor",
      cause);
}

ElfObject::ElfObject(std::string_view object, Role role) : object_(object) {
  const auto header = table<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr)).front();
  if (!header.checkMagic() || header.e_type != ET_REL || header.e_machine != EM_X86_64) {
    refuse_to_link("it is not an x86-64 ELF object");
  }
  sections_ = table<Elf64_Shdr>(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  const auto symbols = std::ranges::find(sections_, SHT_SYMTAB, &Elf64_Shdr::sh_type);
  if (symbols == sections_.end()) refuse_to_link("it has no symbols");
  symbols_ = table<Elf64_Sym>(symbols->sh_offset, symbols->sh_size);
  section_of_symbol_names_ = symbols->sh_link;
  section_of_section_names_ = header.e_shstrndx;
  check_sections(role);
  if (role == Role::kKernel) measure_stack();
}

void ElfObject::check_sections(Role role) const {
  std::uint64_t static_bytes = 0;
  for (const Elf64_Shdr& section : sections_) {
    if ((section.sh_flags & SHF_TLS) != 0) refuse_to_link("it has thread-local data");
    if (role == Role::kKernel &&
        (section.sh_type == SHT_INIT_ARRAY || section.sh_type == SHT_FINI_ARRAY)) {
      refuse_to_link("it has a global constructor or destructor");
    }
    const bool is_data = (section.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC;
    if (is_data) static_bytes += std::min(section.sh_size, std::uint64_t{1} << 48);
  }
  for (const Elf64_Sym& symbol : symbols_) {
    if (symbol.st_shndx == SHN_COMMON) static_bytes += symbol.st_size;
  }
  if (static_bytes > kMaxStaticBytes) {
    fail<CompileError>(
        "the CPU kernel has {} bytes of global and static data, and the limit is {} MiB; pass "
        "large arrays as tensors",
        static_bytes, kMaxStaticBytes >> 20);
  }
}

// -fstack-size-section gives an address and a ULEB128 size for each function with a fixed frame.
void ElfObject::measure_stack() {
  std::int64_t fixed_frames = 0;
  for (const Elf64_Shdr& section : sections_) {
    if (name_of(section) != ".stack_sizes") continue;
    for (auto rest = bytes(section.sh_offset, section.sh_size); rest.size() > 8; ++fixed_frames) {
      rest.remove_prefix(8);
      unsigned length = 0;
      const auto* start = reinterpret_cast<const std::uint8_t*>(rest.data());
      const std::uint64_t frame = llvm::decodeULEB128(start, &length, start + rest.size());
      rest.remove_prefix(length);
      if (frame > kMaxFrameBytes) {
        fail<CompileError>(
            "a function of the CPU kernel has {} bytes of local variables, and the limit on a "
            "stack frame is {} MiB; pass large arrays as tensors",
            frame, kMaxFrameBytes >> 20);
      }
      stack_use_.bytes += frame;
    }
  }
  // By address, since a constructor has two names.
  std::set<std::pair<int, std::uint64_t>> functions;
  for (const Elf64_Sym& symbol : symbols_) {
    if (symbol.getType() == STT_FUNC && symbol.st_shndx != SHN_UNDEF) {
      functions.emplace(symbol.st_shndx, symbol.st_value);
    }
  }
  stack_use_.dynamic = std::ssize(functions) > fixed_frames;
  stack_use_.may_recurse = functions.size() > 1;
}

std::string_view ElfObject::name_of(const Elf64_Sym& symbol) const {
  return string_in(section_of_symbol_names_, symbol.st_name);
}

std::string_view ElfObject::name_of(const Elf64_Shdr& section) const {
  return string_in(section_of_section_names_, section.sh_name);
}

std::string_view ElfObject::string_in(size_t section, size_t offset) const {
  if (section >= sections_.size() || offset > sections_[section].sh_size) {
    refuse_to_link("it is damaged");
  }
  const auto rest = bytes(sections_[section].sh_offset, sections_[section].sh_size).substr(offset);
  return rest.substr(0, rest.find('\0'));
}

std::string_view ElfObject::bytes(std::uint64_t offset, std::uint64_t size) const {
  if (offset > object_.size() || size > object_.size() - offset) refuse_to_link("it is truncated");
  return object_.substr(offset, size);
}

}  // namespace ds_jit::jit
