#include "runtime/cpu/definitions.h"

#include <set>

#include "base/text.h"
#include "jit/symbol_names.h"

namespace ds_jit::runtime::cpu {
namespace {

using namespace llvm::ELF;

// The compiler may have specialised any other function for the calls that it saw.
std::set<size_t> sections_whose_address_is_taken(const jit::ElfObject& object) {
  std::set<size_t> taken;
  for (const Elf64_Shdr& table : object.sections()) {
    if (table.sh_type != SHT_RELA) continue;
    const Elf64_Shdr& user = object.sections().at(table.sh_info);
    if ((user.sh_flags & SHF_ALLOC) == 0) continue;
    const bool is_code = (user.sh_flags & SHF_EXECINSTR) != 0;
    for (const auto& entry : object.table<Elf64_Rela>(table.sh_offset, table.sh_size)) {
      const bool takes_address =
          entry.getType() == R_X86_64_PC32
              ? is_code && is_in_lea(object.bytes(user.sh_offset, user.sh_size), entry)
              : entry.getType() != R_X86_64_PLT32;
      if (takes_address) taken.insert(object.symbols().at(entry.getSymbol()).st_shndx);
    }
  }
  return taken;
}

Definition::Kind kind_of(std::string_view symbol, const Elf64_Shdr& section,
                         const jit::ElfObject& object) {
  using enum Definition::Kind;
  const bool is_writable =
      (section.sh_flags & SHF_WRITE) != 0 && !object.name_of(section).starts_with(".data.rel.ro");
  if (!is_writable || !jit::is_authors(symbol)) return kFixed;
  return (section.sh_flags & SHF_GNU_RETAIN) != 0 ? kConstant : kVariable;  // See detail/program.h.
}

}  // namespace

bool is_in_lea(std::string_view code, const Elf64_Rela& relocation) {
  const size_t at = relocation.r_offset;
  return at >= 2 && at < code.size() && code[at - 2] == '\x8d' && (code[at - 1] & 0xc7) == 0x05;
}

std::vector<Definition> definitions_in(const jit::ElfObject& object) {
  const std::set<size_t> taken = sections_whose_address_is_taken(object);
  std::vector<Definition> definitions;
  std::set<size_t> crowded;
  for (const Elf64_Sym& symbol : object.symbols()) {
    const size_t section = symbol.st_shndx;
    const std::string_view name = object.name_of(symbol);
    const bool is_wanted =
        symbol.getType() == STT_OBJECT || (symbol.getType() == STT_FUNC && taken.contains(section));
    if (!is_wanted || section == SHN_UNDEF || section >= object.sections().size()) continue;
    if (symbol.st_value != 0) crowded.insert(section);
    if (name.starts_with(".L")) continue;  // A literal, which is numbered and has no name.
    definitions.push_back({name, kind_of(name, object.sections()[section], object), section,
                           symbol.st_value, symbol.st_size});
  }
  // Outside inline functions Clang numbers lambdas as it meets them, as in "$_0".
  for (Definition& each : definitions) {
    each.is_shareable = !crowded.contains(each.section) && !contains(each.symbol, "$");
  }
  return definitions;
}

}  // namespace ds_jit::runtime::cpu
