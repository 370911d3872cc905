// Finds out from PTX which __device__ variables a kernel touches, and which of them it may change.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace ds_jit::jit {

// For the symbol of each variable, whether the kernel may write to it.
using VariableUses = std::map<std::string, bool>;

// An address that goes where it cannot be followed counts as a write.
VariableUses variable_uses_of(std::string_view entry, std::string_view ptx);

// The symbol without the parts that NVRTC makes up anew in each compile, for a static variable or
// one in an unnamed namespace.
std::string lasting_name_of(std::string_view symbol);

}  // namespace ds_jit::jit
