#include "jit/conditionals.h"

#include <algorithm>
#include <cctype>
#include <set>
#include <string>
#include <vector>

#include "base/text.h"

namespace ds_jit::jit {
namespace {

constexpr std::string_view kWiden = " ::ds_jit::detail::widen()->*";

using LineNumbers = std::set<int>;

// Clang begins a message with "file:12:3: error", and NVRTC with "file(12): error".
LineNumbers ambiguous_lines(std::string_view log) {
  LineNumbers numbers;
  for (const std::string& line : split(log, "\n")) {
    const bool from_clang = contains(line, "error: conditional expression is ambiguous");
    const bool from_nvrtc = contains(line, R"(error: ambiguous "?" operation)");
    const auto place = split(line.substr(0, line.find(": error")), ":()");
    if (!(from_clang || from_nvrtc) || place.size() < 2) continue;
    numbers.insert(parse_number<int>(place[place.size() - (from_clang ? 2 : 1)]).value_or(0));
  }
  return numbers;
}

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// The length of the comment, literal, word or punctuation that the text starts with.
size_t token_length(std::string_view text) {
  const auto through = [&](std::string_view end) {
    return std::min(text.find(end, 2), text.size() - end.size()) + end.size();
  };
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text.starts_with("/*")) return through("*/");
  if (text.starts_with("::")) return 2;
  size_t length = 1;
  if (text[0] == '"' || text[0] == '\'') {
    while (length < text.size() && text[length] != text[0] && text[length] != '\n') {
      length += text[length] == '\\' ? 2 : 1;
    }
    return std::min(length + 1, text.size());
  }
  const auto continues = [&](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || (letter == '\'' && is_digit(text[0]));
  };
  while (continues(text[0]) && length < text.size() && continues(text[length])) ++length;
  return length;
}

// A number may be a null pointer, and the others cannot be given to an operator.
bool may_widen(std::string_view operand) {
  if (operand.starts_with(kWiden)) return false;
  operand = trim(operand);
  return !operand.empty() && !is_digit(operand[0]) && !operand.starts_with("NULL") &&
         !operand.starts_with("(void)") && (operand[0] != ':' || operand.starts_with("::"));
}

// Where the operands start, of each `?:` that is near one of the lines. A macro's always count,
// since the compiler names the line that uses it.
std::set<size_t> operands_to_widen(std::string_view text, const LineNumbers& lines, bool is_macro) {
  struct Question {
    size_t operand;
    int line;
    int depth;
  };
  std::vector<Question> open;
  std::set<size_t> operands;
  std::string_view directive;
  int line = 1;
  int depth = 0;
  for (size_t at = 0; at < text.size();) {
    const std::string_view token = text.substr(at, token_length(text.substr(at)));
    if (token == "\n" && !text.substr(0, at).ends_with('\\')) directive = "";
    at += token.size();
    line += static_cast<int>(std::ranges::count(token, '\n'));
    if (token == "#" && directive.empty()) directive = trim(text.substr(at));
    if (!directive.empty() && !directive.starts_with("define")) continue;

    if (token == "(" || token == "[" || token == "{") ++depth;
    if (token == ")" || token == "]" || token == "}") --depth;
    if (token == "?") open.push_back({at, line, depth});
    if (token != ":" || open.empty() || open.back().depth != depth) continue;
    const auto nearest = lines.lower_bound(open.back().line - 1);
    if (is_macro || !directive.empty() || (nearest != lines.end() && *nearest <= line + 1)) {
      operands.insert({open.back().operand, at});
    }
    open.pop_back();
  }
  return operands;
}

bool widen_operands(std::string& text, const LineNumbers& lines, bool is_macro) {
  std::string widened;
  size_t copied = 0;
  for (const size_t operand : operands_to_widen(text, lines, is_macro)) {
    if (!may_widen(std::string_view(text).substr(operand))) continue;
    widened.append(text, copied, operand - copied).append(kWiden);
    copied = operand;
  }
  text.replace(0, copied, widened);
  return copied > 0;
}

}  // namespace

std::optional<Source> with_conditionals_widened(Source source, std::string_view log) {
  const LineNumbers lines = ambiguous_lines(log);
  if (lines.empty() || !source.headers.contains(kProgramHeader)) return std::nullopt;
  bool changed = widen_operands(source.text, lines, false);
  for (auto& [name, value] : source.defines) changed |= widen_operands(value, lines, true);
  for (auto& [name, text] : source.headers) {
    if (!name.starts_with("ds_jit/")) changed |= widen_operands(text, lines, false);
  }
  return changed ? std::optional(std::move(source)) : std::nullopt;
}

}  // namespace ds_jit::jit
