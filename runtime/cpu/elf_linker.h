// Links position-independent x86-64 objects into the process without LLVM.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <memory_resource>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/cpu/linker.h"

namespace ds_jit::runtime::cpu {

using SectionAddresses = std::map<size_t, char*>;  // By their index in an object.

struct Image final : Module {
  struct Constructor {
    void* function;
    size_t object;  // Its index among those that were linked.
  };

  explicit Image(size_t bytes);
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;
  ~Image() override;

  [[nodiscard]] void* address_of(const std::string& symbol) const override;
  [[nodiscard]] void* find(std::string_view symbol) const;  // Null if there is none.

  const size_t bytes;
  char* const pages;
  std::pmr::monotonic_buffer_resource names;  // The support library has thousands.
  std::pmr::unordered_map<std::string_view, void*> symbols{&names};
  std::vector<Constructor> constructors;  // In the order in which to run them.
  SectionAddresses sections;              // Of the first object.
  std::vector<void*> unwind_tables;       // Each ends with four zero bytes.
};

// A symbol that no object defines, or that two do. `object` needs it, or is the second of them.
struct SymbolError : CompileError {
  SymbolError(std::string symbol, size_t object, bool is_duplicate);

  std::string symbol;
  size_t object;
  bool is_duplicate;
};

// Gives the address of a symbol outside the objects, or null.
using FindSymbol = std::function<void*(std::string_view)>;

// Gives the name under which the objects define a symbol that is found nowhere, or an empty one.
using FindAlias = std::function<std::string_view(std::string_view)>;

// As in a shared library, a weak definition yields to one outside.
std::unique_ptr<Image> link_elf(std::span<const jit::ElfObject> objects, const FindSymbol& outside,
                                const FindAlias& alias = {});

// Implements `link` on Windows, for which conda-forge has no LLVM, and building LLVM's ORC takes
// half an hour of CPU time. The sections in `elsewhere` are already in another image, which must
// outlive this one.
std::unique_ptr<Image> link_elf(const jit::ElfObject& object,
                                const SectionAddresses& elsewhere = {});

}  // namespace ds_jit::runtime::cpu
