#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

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

// This or the first address_of throws CompileError if the object needs anything but imports().
std::unique_ptr<Module> link(std::string_view object);

}  // namespace ds_jit::runtime::cpu
