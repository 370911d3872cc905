// Lists the only external functions that a CPU kernel can be linked against.
#pragma once

#include <string_view>
#include <vector>

namespace ds_jit::runtime::cpu {

struct Import {
  std::string_view name;
  void* address;
};

// Returns the functions that a kernel's source may call, and those to which the compiler may insert
// calls.
std::vector<Import> imports();

}  // namespace ds_jit::runtime::cpu
