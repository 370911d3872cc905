#pragma once

#include <string_view>
#include <vector>

namespace ds_jit::runtime::cpu {

struct Import {
  std::string_view name;
  void* address;
};

// The only outside functions that a CPU kernel can reach: those it may call, and those that the
// optimiser may call for it.
std::vector<Import> imports();

}  // namespace ds_jit::runtime::cpu
