// Splits the user's part of Clang's preprocessed output into tokens.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ds_jit::jit {

struct Token {
  enum class Kind : std::uint8_t { kWord, kNumber, kLiteral, kPunctuation, kPragma };

  Kind kind;
  std::string_view text;  // A part of the input.
  std::string_view file;  // With its quotes.
  int line;
  bool follows_blank;

  [[nodiscard]] bool is_word() const { return kind == Kind::kWord; }
  bool operator==(std::string_view other) const { return text == other; }
};

using Tokens = std::vector<Token>;

// Leaves out what came from system headers.
Tokens tokenize(std::string_view preprocessed);

}  // namespace ds_jit::jit
