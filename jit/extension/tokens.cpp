#include "jit/extension/tokens.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"

namespace ds_jit::jit {
namespace {

bool is_numeral(char letter) { return letter >= '0' && letter <= '9'; }

bool is_in_word(char letter) {
  const auto lower = static_cast<char>(letter | 0x20);
  return (lower >= 'a' && lower <= 'z') || is_numeral(letter) || letter == '_' || letter == '$' ||
         (letter & 0x80) != 0;
}

size_t literal_length(std::string_view text) {
  size_t at = 1;
  while (at < text.size() && text[at] != text[0] && text[at] != '\n')
    at += text[at] == '\\' ? 2 : 1;
  return at + 1;
}

size_t raw_literal_length(std::string_view text) {
  const std::string closing = ")" + std::string(text.substr(1, text.find('(') - 1)) + '"';
  return std::min(text.find(closing), text.size()) + closing.size();
}

std::pair<Token::Kind, size_t> next_token(std::string_view text) {
  using enum Token::Kind;
  if (text[0] == '"' || text[0] == '\'') return {kLiteral, literal_length(text)};
  size_t length = 0;
  if (is_numeral(text[0])) {
    while (length < text.size() &&
           (is_in_word(text[length]) || contains(".'", {&text[length], 1}))) {
      ++length;
    }
    return {kNumber, length};
  }
  while (length < text.size() && is_in_word(text[length])) ++length;
  if (length > 0 && length <= 3 && text.substr(length - 1).starts_with("R\"")) {
    return {kLiteral, length + raw_literal_length(text.substr(length))};
  }
  if (length > 0) return {kWord, length};
  // Those that must not be taken for a bracket, a colon or an assignment.
  constexpr std::array<std::string_view, 7> kPairs{"::", "->", "<<", "<=", ">=", "==", "!="};
  return {kPunctuation, std::ranges::count(kPairs, text.substr(0, 2)) + 1};
}

}  // namespace

Tokens tokenize(std::string_view rest) {
  Tokens tokens;
  std::string_view file = "\"\"";
  int line = 1;
  bool is_system = false;
  bool starts_line = true;
  bool follows_blank = true;
  while (!rest.empty()) {
    const char first = rest.front();
    if (contains(" \t\r\n", {&first, 1})) {
      line += first == '\n' ? 1 : 0;
      starts_line = starts_line || first == '\n';
      follows_blank = true;
      rest.remove_prefix(1);
      continue;
    }
    const bool is_directive = starts_line && first == '#';
    const auto [kind, length] = is_directive || is_system
                                    ? std::pair(Token::Kind::kPragma, rest.find('\n'))
                                    : next_token(rest);
    const std::string_view text = rest.substr(0, length);
    rest.remove_prefix(text.size());
    if (is_directive && text.starts_with("# ") && contains(text, "\"")) {  // # 12 "name.cu" 1 3
      const size_t opening = text.find('"');
      const size_t closing = text.rfind('"');
      line = parse_number<int>(trim(text.substr(1, opening - 1))).value_or(1) - 1;
      file = text.substr(opening, closing + 1 - opening);
      is_system = contains(text.substr(closing), "3");
    } else if (!is_system || (is_directive && text.starts_with("#pragma ds_jit"))) {
      tokens.push_back({kind, text, file, line, follows_blank});
      line += static_cast<int>(std::ranges::count(text, '\n'));
    }
    starts_line = follows_blank = false;
  }
  return tokens;
}

}  // namespace ds_jit::jit
