// Finds where each declaration of a CUDA source begins and ends, and what kind of thing it names.
// It is no C++ parser: what it misjudges is left for a compiler to refuse.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "jit/extension/tokens.h"

namespace ds_jit::jit {

struct Declaration {
  enum class Kind : std::uint8_t { kFunction, kVariable, kType, kUnnamed };

  Kind kind = Kind::kVariable;
  size_t begin = 0;  // These index the tokens.
  size_t end = 0;
  size_t body = 0;  // A function's opening brace, or 0.

  // Code that has one of these words may need it. A member's definition has its class's name too.
  std::vector<std::string_view> names;
  std::vector<std::string_view> specifiers;  // The words before its initialiser or its body.
  std::vector<std::string_view> specialized_for;

  bool is_template = false;
  bool is_specialization = false;
  bool is_instantiation = false;
  bool is_operator = false;
  bool is_pointer = false;
  bool is_defaulted = false;  // Or deleted.

  std::vector<Declaration> members;

  [[nodiscard]] bool has(std::string_view specifier) const;
};

// Those at namespace scope, in order. The namespaces' own tokens belong to none of them.
std::vector<Declaration> declarations_in(const Tokens& tokens);

}  // namespace ds_jit::jit
