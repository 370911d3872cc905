// Links a CPU kernel's object file into this process.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "jit/elf_object.h"
#include "platform/library.h"

namespace ds_jit::runtime::cpu {

// A portable kernel's entry point: runs the indices [begin, end).
using EntryPoint = DS_JIT_KERNEL_ABI void (*)(std::int64_t begin, std::int64_t end,
                                              void** arguments);

// An ELF object that is linked into this process until it is destroyed.
class Module {
 public:
  virtual ~Module() = default;

  // Throws CompileError if the object lacks the symbol.
  [[nodiscard]] virtual void* address_of(const std::string& symbol) const = 0;
};

// Throws CompileError if the object needs a symbol that imports() lacks, and Error if the system
// has no memory for it. Either error may instead come from the first call to address_of.
std::unique_ptr<Module> link(const jit::ElfObject& object);

[[noreturn]] inline void fail_to_map(std::string_view cause) {
  fail<Error>(
      "cannot map a CPU kernel into memory ({}); free some memory, and check that no security "
      "policy forbids executable pages",
      cause);
}

}  // namespace ds_jit::runtime::cpu
