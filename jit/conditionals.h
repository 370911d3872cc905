// Mends `c ? x : 0.1f * x` for an `x` of 16 bits. Each operand converts to the other's type, so C++
// finds the expression ambiguous, and no definition of the types can settle it. When a compiler
// says so, the operands are made floats in the text, and it compiles that instead.
#pragma once

#include <optional>
#include <string_view>

#include "jit/source.h"

namespace ds_jit::jit {

// Returns nullopt unless the log has that complaint, and there is something left to rewrite.
std::optional<Source> with_conditionals_widened(Source source, std::string_view log);

}  // namespace ds_jit::jit
