#include "extension/compile/host_object.h"

#include <algorithm>

#include "base/text.h"
#include "jit/symbol_names.h"

namespace ds_jit::extension {
namespace {

using namespace llvm::ELF;

// Clang generates these two, and may inline the second.
bool is_registration(std::string_view function) {
  return function == "__cuda_module_ctor" || function == "__cuda_register_globals";
}

// The strings whose addresses a function loads.
std::set<std::string> strings_used_by(const jit::ElfObject& object, const Elf64_Sym& function) {
  std::set<std::string> strings;
  for (const Elf64_Shdr& section : object.sections()) {
    if (section.sh_type != SHT_RELA || section.sh_info != function.st_shndx) continue;
    for (const auto& use : object.table<Elf64_Rela>(section.sh_offset, section.sh_size)) {
      const Elf64_Sym& target = object.symbols().at(use.getSymbol());
      if (use.r_offset - function.st_value >= function.st_size) continue;
      const Elf64_Shdr& home = object.sections().at(target.st_shndx);
      if ((home.sh_flags & SHF_STRINGS) == 0) continue;
      // The addend allows for the four bytes of the operand itself.
      const std::string_view rest =
          object.bytes(home.sh_offset, home.sh_size).substr(target.st_value + use.r_addend + 4);
      strings.emplace(rest.substr(0, rest.find('\0')));
    }
  }
  return strings;
}

}  // namespace

std::set<std::string> kernels_registered_by(const jit::ElfObject& object) {
  std::set<std::string> names;
  for (const Elf64_Sym& symbol : object.symbols()) {
    if (is_registration(object.name_of(symbol))) names.merge(strings_used_by(object, symbol));
  }
  // A variable has the same name on the host, and a kernel's stub has another.
  for (const Elf64_Sym& symbol : object.symbols()) {
    if (symbol.getType() == STT_OBJECT) names.erase(std::string(object.name_of(symbol)));
  }
  return names;
}

std::string_view stub_of_kernel(const jit::ElfObject& object, std::string_view mangled_name) {
  constexpr std::string_view kPrefix = "__device_stub__";
  const std::string wanted = jit::source_name_of(std::string(mangled_name));
  for (const Elf64_Sym& symbol : object.symbols()) {
    const std::string_view stub = object.name_of(symbol);
    // Demangling is slow. The name's length, which precedes it, may have gained a digit.
    const bool may_be_it = stub.size() - mangled_name.size() - kPrefix.size() <= 1;
    if (!may_be_it || symbol.getBinding() == STB_LOCAL || !contains(stub, kPrefix)) continue;
    std::string name = jit::source_name_of(std::string(stub));
    if (name.erase(name.find(kPrefix), kPrefix.size()) == wanted) return stub;
  }
  return {};
}

std::set<std::string> cuda_functions_called_by(const jit::ElfObject& object) {
  std::set<std::string> names;
  for (const Elf64_Sym& symbol : object.symbols()) {
    const std::string_view name = object.name_of(symbol);
    if (symbol.st_shndx == SHN_UNDEF && name.starts_with("cu")) names.emplace(name);
  }
  return names;
}

bool registers_anything(const jit::ElfObject& object) {
  return std::ranges::any_of(object.symbols(), [&](const Elf64_Sym& symbol) {
    return is_registration(object.name_of(symbol));
  });
}

}  // namespace ds_jit::extension
