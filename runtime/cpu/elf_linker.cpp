#include "runtime/cpu/elf_linker.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "base/format.h"
#include "base/text.h"
#include "jit/elf_object.h"
#include "platform/memory.h"
#include "runtime/cpu/definitions.h"
#include "runtime/cpu/imports.h"

namespace ds_jit::runtime::cpu {
namespace {

using namespace llvm::ELF;
using jit::refuse_to_link;
using Address = std::uint64_t;

constexpr std::uint64_t kMaxImageBytes = std::uint64_t{1} << 31;  // The reach of a relocation.

constexpr char kLoadOpcode = '\x8b';  // Of the `mov` that has the operands of `lea`.

// Each symbol's entry in the global offset table, and a jump through it for calls out of reach.
struct Slot {
  Address address = 0;
  std::array<std::uint8_t, 8> jump{0xff, 0x25, 0xf2, 0xff, 0xff, 0xff};  // jmp *-14(%rip)
};

std::uint64_t round_up(std::uint64_t size, std::uint64_t unit) {
  return unit == 0 ? size : (size + unit - 1) / unit * unit;
}

// One object, and where its parts are in the image.
struct Placed {
  const jit::ElfObject& object;
  std::uint64_t slots = 0;
  std::vector<std::uint64_t> offsets;  // Of each section; 0 if it is left out.
  SectionAddresses elsewhere;
  std::map<const Elf64_Sym*, std::uint64_t> commons;  // The offsets of symbols with no section.
};

// The image is the slots, the code and the constants, and then the writable data on its own pages.
class Link {
 public:
  Link(std::span<const jit::ElfObject> objects, const FindSymbol& outside, FindAlias alias,
       const SectionAddresses& of_first_elsewhere = {})
      : outside_(outside), alias_(std::move(alias)) {
    for (const jit::ElfObject& object : objects) {
      placed_.push_back({object, slots_end_, std::vector<std::uint64_t>(object.sections().size())});
      slots_end_ += object.symbols().size() * sizeof(Slot);
    }
    placed_.front().elsewhere = of_first_elsewhere;
  }

  std::unique_ptr<Image> run() && {
    const std::uint64_t code_bytes = place_sections(slots_end_, false);
    image_ = std::make_unique<Image>(place_sections(code_bytes, true));
    define_symbols();
    for (const Placed& each : placed_) copy_and_relocate(each);
    list_constructors();
    list_sections(placed_.front());
    platform::make_executable(image_->pages, code_bytes);
    return std::move(image_);
  }

 private:
  // Returns where the next page starts.
  std::uint64_t place_sections(std::uint64_t end, bool writable) {
    for (Placed& each : placed_) {
      for (size_t i = 0; i < each.offsets.size(); ++i) {
        const Elf64_Shdr& section = each.object.sections()[i];
        const auto has = [&](std::uint64_t flag) { return (section.sh_flags & flag) != 0; };
        if (!has(SHF_ALLOC) || has(SHF_WRITE) != writable) continue;
        // Code is placed all the same, for the calls and jump tables that need it nearby.
        if (each.elsewhere.contains(i) && !has(SHF_EXECINSTR)) continue;
        if (section.sh_addralign > platform::kPageBytes) {
          refuse_to_link("it needs an alignment of more than a page");
        }
        each.offsets[i] = round_up(end, section.sh_addralign);
        end = each.offsets[i] + std::min(section.sh_size, kMaxImageBytes);
        if (section.sh_type == SHT_X86_64_UNWIND) end += sizeof(std::uint32_t);
      }
      if (writable) end = place_commons(each, end);
    }
    if (end >= kMaxImageBytes) refuse_to_link("it has 2 GiB of data");
    return round_up(end, platform::kPageBytes);
  }

  // Clang makes these for OpenMP's locks. Their value is their alignment.
  static std::uint64_t place_commons(Placed& each, std::uint64_t end) {
    for (const Elf64_Sym& symbol : each.object.symbols()) {
      if (symbol.st_shndx != SHN_COMMON) continue;
      each.commons[&symbol] =
          round_up(end, std::min<std::uint64_t>(symbol.st_value, platform::kPageBytes));
      end = each.commons[&symbol] + std::min(symbol.st_size, kMaxImageBytes);
    }
    return end;
  }

  char* section_address(const Placed& in, size_t section) const {
    const auto found = in.elsewhere.find(section);
    return found != in.elsewhere.end() ? found->second : image_->pages + in.offsets.at(section);
  }

  void list_sections(const Placed& each) {
    for (size_t i = 0; i < each.offsets.size(); ++i) image_->sections[i] = section_address(each, i);
  }

  char* defined_address(const Placed& in, const Elf64_Sym& symbol) const {
    if (symbol.st_shndx == SHN_ABS) return reinterpret_cast<char*>(symbol.st_value);
    if (symbol.st_shndx == SHN_COMMON) return image_->pages + in.commons.at(&symbol);
    return section_address(in, symbol.st_shndx) + symbol.st_value;
  }

  // The strong definitions come first, so that they win.
  void define_symbols() {
    image_->symbols.reserve(slots_end_ / sizeof(Slot));
    for (const bool weak : {false, true}) {
      for (const Placed& each : placed_) {
        for (const Elf64_Sym& symbol : each.object.symbols()) {
          const bool is_weak = symbol.getBinding() == STB_WEAK || symbol.st_shndx == SHN_COMMON;
          if (symbol.st_shndx == SHN_UNDEF || symbol.getBinding() == STB_LOCAL || is_weak != weak) {
            continue;
          }
          const std::string_view name = each.object.name_of(symbol);
          void* address = weak && (symbol.st_other & 3) == STV_DEFAULT ? outside_(name) : nullptr;
          if (address == nullptr) address = defined_address(each, symbol);
          auto* const copy = static_cast<char*>(image_->names.allocate(name.size() + 1, 1));
          const std::string_view kept(copy, name.copy(copy, name.size()));
          if (!image_->symbols.emplace(kept, address).second && !weak) {
            throw SymbolError(std::string(name), index_of(each), true);
          }
        }
      }
    }
  }

  size_t index_of(const Placed& each) const { return &each - placed_.data(); }

  Address resolve(const Placed& in, const Elf64_Sym& symbol) const {
    if (symbol.getBinding() == STB_LOCAL) {
      return reinterpret_cast<Address>(defined_address(in, symbol));
    }
    const std::string_view name = in.object.name_of(symbol);
    // It names the image itself, and code expects it nearby.
    void* address = name == "__dso_handle" ? image_->pages : image_->find(name);
    if (address == nullptr) address = outside_(name);
    if (address == nullptr && alias_) address = image_->find(alias_(name));
    if (address == nullptr && symbol.getBinding() != STB_WEAK) {
      throw SymbolError(std::string(name), index_of(in), false);
    }
    return reinterpret_cast<Address>(address);
  }

  void copy_and_relocate(const Placed& each) {
    const auto& sections = each.object.sections();
    for (size_t i = 0; i < sections.size(); ++i) {
      const Elf64_Shdr& section = sections[i];
      if (each.offsets[i] == 0 || section.sh_type == SHT_NOBITS) continue;
      char* const place = image_->pages + each.offsets[i];
      std::ranges::copy(each.object.bytes(section.sh_offset, section.sh_size), place);
      if (section.sh_type == SHT_X86_64_UNWIND) image_->unwind_tables.push_back(place);
    }
    for (const Elf64_Shdr& section : sections) {
      if (section.sh_type != SHT_RELA || each.offsets.at(section.sh_info) == 0) continue;
      for (const auto& entry : each.object.table<Elf64_Rela>(section.sh_offset, section.sh_size)) {
        relocate(each, section.sh_info, entry);
      }
    }
  }

  void relocate(const Placed& in, size_t section, const Elf64_Rela& relocation) {
    if (relocation.getType() == R_X86_64_NONE) return;
    const Elf64_Sym& symbol = in.object.symbols().at(relocation.getSymbol());
    auto* const slot = reinterpret_cast<Slot*>(image_->pages + in.slots) + relocation.getSymbol();
    if (slot->address == 0) *slot = {.address = resolve(in, symbol)};

    char* const place = image_->pages + in.offsets[section] + relocation.r_offset;
    const auto store = [&](auto value) {
      if (relocation.r_offset + sizeof(value) > in.object.sections()[section].sh_size) {
        refuse_to_link("it is damaged");
      }
      std::memcpy(place, &value, sizeof(value));
    };
    const auto distance_to = [&](Address target) {
      return static_cast<std::int64_t>(target - reinterpret_cast<Address>(place)) +
             relocation.r_addend;
    };
    const auto store_distance_to = [&](Address target) {
      if (!std::in_range<std::int32_t>(distance_to(target))) {
        refuse_to_link("a relocation is out of range");
      }
      store(static_cast<std::int32_t>(distance_to(target)));
    };
    switch (relocation.getType()) {
      case R_X86_64_64:
        return store(slot->address + relocation.r_addend);
      case R_X86_64_PC32:
        if (in.elsewhere.contains(symbol.st_shndx) && in.offsets[symbol.st_shndx] != 0) {
          // A function of another image. Its address is loaded from the slot, since it may be out
          // of reach, and anything else goes to the copy here.
          const Elf64_Shdr& user = in.object.sections()[section];
          if ((user.sh_flags & SHF_EXECINSTR) != 0 &&
              is_in_lea(in.object.bytes(user.sh_offset, user.sh_size), relocation)) {
            place[-2] = kLoadOpcode;
            return store_distance_to(reinterpret_cast<Address>(slot));
          }
          return store_distance_to(reinterpret_cast<Address>(image_->pages) +
                                   in.offsets[symbol.st_shndx] + symbol.st_value);
        }
        // Anything outside would be in reach only by luck.
        if (slot->address - reinterpret_cast<Address>(image_->pages) > image_->bytes) {
          refuse_to_link(format_text("it needs {} nearby", in.object.name_of(symbol)));
        }
        return store_distance_to(slot->address);
      case R_X86_64_PLT32:
        return store_distance_to(std::in_range<std::int32_t>(distance_to(slot->address))
                                     ? slot->address
                                     : reinterpret_cast<Address>(&slot->jump));
      case R_X86_64_GOTPCREL:
      case R_X86_64_GOTPCRELX:
      case R_X86_64_REX_GOTPCRELX:
        return store_distance_to(reinterpret_cast<Address>(slot));
      default:
        refuse_to_link(format_text("it has a relocation of type {}", relocation.getType()));
    }
  }

  // A section named .init_array.101 has those of priority 101. Those with none come last.
  void list_constructors() {
    constexpr int kLast = 1 << 16;
    std::multimap<int, Image::Constructor> ordered;
    for (const Placed& each : placed_) {
      for (size_t i = 0; i < each.offsets.size(); ++i) {
        const Elf64_Shdr& section = each.object.sections()[i];
        if (section.sh_type != SHT_INIT_ARRAY) continue;
        const std::string_view name = each.object.name_of(section);
        const int priority = parse_number<int>(name.substr(name.rfind('.') + 1)).value_or(kLast);
        auto* const first = reinterpret_cast<void**>(image_->pages + each.offsets[i]);
        for (void* function : std::span(first, section.sh_size / sizeof(void*))) {
          ordered.insert({priority, {function, index_of(each)}});
        }
      }
    }
    for (const auto& [priority, constructor] : ordered) image_->constructors.push_back(constructor);
  }

  const FindSymbol& outside_;
  FindAlias alias_;
  std::vector<Placed> placed_;
  std::uint64_t slots_end_ = 0;
  std::unique_ptr<Image> image_;
};

}  // namespace

Image::Image(size_t bytes) : bytes(bytes), pages(platform::allocate_pages(bytes)) {}

Image::~Image() { platform::free_pages(pages, bytes); }

void* Image::find(std::string_view symbol) const {
  const auto found = symbols.find(symbol);
  return found == symbols.end() ? nullptr : found->second;
}

void* Image::address_of(const std::string& symbol) const {
  void* const address = find(symbol);
  if (address == nullptr) refuse_to_link("it lacks " + symbol);
  return address;
}

SymbolError::SymbolError(std::string symbol, size_t object, bool is_duplicate)
    : CompileError(format_text("it {} {}", is_duplicate ? "repeats" : "needs", symbol)),
      symbol(std::move(symbol)),
      object(object),
      is_duplicate(is_duplicate) {}

std::unique_ptr<Image> link_elf(std::span<const jit::ElfObject> objects, const FindSymbol& outside,
                                const FindAlias& alias) try {
  return Link(objects, outside, alias).run();
} catch (const std::system_error& error) {
  fail_to_map(error.what());
}

std::unique_ptr<Image> link_elf(const jit::ElfObject& object,
                                const SectionAddresses& elsewhere) try {
  const FindSymbol imported = [known = imports()](std::string_view name) {
    const auto import = std::ranges::find(known, name, &Import::name);
    return import == known.end() ? nullptr : import->address;
  };
  return Link({&object, 1}, imported, {}, elsewhere).run();
} catch (const std::system_error& error) {
  fail_to_map(error.what());
} catch (const SymbolError& error) {
  refuse_to_link(error.what());
}

}  // namespace ds_jit::runtime::cpu
