#include "runtime/cpu/elf_linker.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "base/format.h"
#include "jit/elf_object.h"
#include "platform/memory.h"
#include "runtime/cpu/imports.h"

namespace ds_jit::runtime::cpu {
namespace {

using namespace llvm::ELF;
using jit::refuse_to_link;
using Address = std::uint64_t;

constexpr std::uint64_t kMaxImageBytes = std::uint64_t{1} << 31;  // The reach of a relocation.

// Each symbol's entry in the global offset table, and a jump through it for calls out of reach.
struct Slot {
  Address address = 0;
  std::array<std::uint8_t, 8> jump{0xff, 0x25, 0xf2, 0xff, 0xff, 0xff};  // jmp *-14(%rip)
};

std::uint64_t round_up(std::uint64_t size, std::uint64_t unit) {
  return unit == 0 ? size : (size + unit - 1) / unit * unit;
}

struct Image final : Module {
  explicit Image(size_t bytes) : bytes(bytes), pages(platform::allocate_pages(bytes)) {}
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;
  ~Image() override { platform::free_pages(pages, bytes); }

  [[nodiscard]] void* address_of(const std::string& symbol) const override {
    if (!symbols.contains(symbol)) refuse_to_link("it lacks " + symbol);
    return symbols.at(symbol);
  }

  const size_t bytes;
  char* const pages;
  std::map<std::string, void*> symbols;
};

// The image is the slots, the code and the constants, and then the writable data on its own pages.
class Link {
 public:
  explicit Link(const jit::ElfObject& object) : object_(object), offsets_(sections_.size()) {}

  std::unique_ptr<Module> run() {
    const std::uint64_t code_bytes = place_sections(symbols_.size() * sizeof(Slot), false);
    auto module = std::make_unique<Image>(place_sections(code_bytes, true));
    image_ = module->pages;
    for (size_t i = 0; i < sections_.size(); ++i) {
      const Elf64_Shdr& section = sections_[i];
      if (offsets_[i] == 0 || section.sh_type == SHT_NOBITS) continue;
      std::ranges::copy(object_.bytes(section.sh_offset, section.sh_size), image_ + offsets_[i]);
    }
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type != SHT_RELA || offsets_.at(section.sh_info) == 0) continue;
      for (const auto& relocation : object_.table<Elf64_Rela>(section.sh_offset, section.sh_size)) {
        relocate(section.sh_info, relocation);
      }
    }
    platform::make_executable(image_, code_bytes);

    for (const Elf64_Sym& symbol : symbols_) {
      if (symbol.st_shndx == SHN_UNDEF || symbol.getBinding() == STB_LOCAL) continue;
      module->symbols.emplace(object_.name_of(symbol), reinterpret_cast<void*>(address_of(symbol)));
    }
    return module;
  }

 private:
  // Returns where the next page starts. Unwind tables are left out: nothing throws in a kernel.
  std::uint64_t place_sections(std::uint64_t end, bool writable) {
    for (size_t i = 0; i < sections_.size(); ++i) {
      const Elf64_Shdr& section = sections_[i];
      const auto has = [&](std::uint64_t flag) { return (section.sh_flags & flag) != 0; };
      if (!has(SHF_ALLOC) || has(SHF_WRITE) != writable || section.sh_type == SHT_X86_64_UNWIND) {
        continue;
      }
      if (section.sh_addralign > platform::kPageBytes)
        refuse_to_link("it needs an alignment of more than a page");
      offsets_[i] = round_up(end, section.sh_addralign);
      end = offsets_[i] + std::min(section.sh_size, kMaxImageBytes);
    }
    if (end >= kMaxImageBytes) refuse_to_link("it has 2 GiB of data");
    return round_up(end, platform::kPageBytes);
  }

  Address in_image(std::uint64_t offset) const {
    return reinterpret_cast<Address>(image_) + offset;
  }

  Address address_of(const Elf64_Sym& symbol) const {
    if (symbol.st_shndx == SHN_ABS) return symbol.st_value;
    if (symbol.st_shndx != SHN_UNDEF) {
      return in_image(offsets_.at(symbol.st_shndx) + symbol.st_value);
    }
    const auto import = std::ranges::find(imports_, object_.name_of(symbol), &Import::name);
    if (import != imports_.end()) return reinterpret_cast<Address>(import->address);
    if (symbol.getBinding() != STB_WEAK)
      refuse_to_link(format_text("it needs {}", object_.name_of(symbol)));
    return 0;
  }

  void relocate(size_t section, const Elf64_Rela& relocation) {
    const Elf64_Sym& symbol = symbols_.at(relocation.getSymbol());
    const Slot slot{.address = address_of(symbol)};
    const std::uint64_t slot_offset = relocation.getSymbol() * sizeof(Slot);
    std::memcpy(image_ + slot_offset, &slot, sizeof(slot));

    const std::uint64_t place = offsets_[section] + relocation.r_offset;
    const auto store = [&](auto value) {
      if (relocation.r_offset + sizeof(value) > sections_[section].sh_size)
        refuse_to_link("it is damaged");
      std::memcpy(image_ + place, &value, sizeof(value));
    };
    const auto store_distance_to = [&](Address target) {
      const auto distance =
          static_cast<std::int64_t>(target - in_image(place)) + relocation.r_addend;
      if (!std::in_range<std::int32_t>(distance)) refuse_to_link("a relocation is out of range");
      store(static_cast<std::int32_t>(distance));
    };
    switch (relocation.getType()) {
      case R_X86_64_64:
        return store(slot.address + relocation.r_addend);
      case R_X86_64_PC32:
        return store_distance_to(slot.address);
      case R_X86_64_PLT32:
        return store_distance_to(symbol.st_shndx == SHN_UNDEF
                                     ? in_image(slot_offset + offsetof(Slot, jump))
                                     : slot.address);
      case R_X86_64_GOTPCREL:
      case R_X86_64_GOTPCRELX:
      case R_X86_64_REX_GOTPCRELX:
        return store_distance_to(in_image(slot_offset));
      default:
        refuse_to_link(format_text("it has a relocation of type {}", relocation.getType()));
    }
  }

  const jit::ElfObject& object_;
  const std::vector<Import> imports_ = imports();
  const std::vector<Elf64_Shdr>& sections_ = object_.sections();
  const std::vector<Elf64_Sym>& symbols_ = object_.symbols();
  std::vector<std::uint64_t> offsets_;  // Of each section in the image; 0 if it is left out.
  char* image_ = nullptr;
};

}  // namespace

std::unique_ptr<Module> link_elf(const jit::ElfObject& object) try {
  return Link(object).run();
} catch (const std::system_error& error) {
  fail_to_map(error.what());
}

}  // namespace ds_jit::runtime::cpu
