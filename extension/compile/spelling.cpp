#include "extension/compile/spelling.h"

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace ds_jit::extension {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kBlanks = " \t\r\n";

// Where three of this character end, if they start at `start` with only blanks between them.
size_t end_of_three(std::string_view text, size_t start, char chevron) {
  size_t end = start;
  for (int count = 0; count < 3; ++count, ++end) {
    end = text.find_first_not_of(kBlanks, end);
    if (end == kNowhere || text[end] != chevron) return kNowhere;
  }
  return end;
}

// The start of the three that the kernel's arguments follow.
size_t closing_chevrons(std::string_view text, size_t from) {
  for (size_t at = from; (at = text.find_first_of(">;\"", at)) != kNowhere; ++at) {
    if (text[at] != '>') break;
    const size_t next = text.find_first_not_of(" \t\r\n\\", end_of_three(text, at, '>'));
    if (next != kNowhere && text[next] == '(') return at;
  }
  return kNowhere;
}

bool is_in_a_string(std::string_view text, size_t at) {
  const std::string_view before = text.substr(0, at);
  return std::ranges::count(before.substr(before.rfind('\n') + 1), '"') % 2 == 1;
}

void join_chevrons(std::string& text) {
  const auto join_at = [&](size_t start, char chevron) {
    const auto three = std::span(text).subspan(start, end_of_three(text, start, chevron) - start);
    std::ranges::stable_partition(three, [&](char each) { return each == chevron; });
  };
  for (size_t at = 0; (at = text.find('<', at)) != kNowhere; ++at) {
    const size_t opened = end_of_three(text, at, '<');
    if (opened == kNowhere || trim(std::string_view(text).substr(0, at)).ends_with("operator")) {
      continue;
    }
    const size_t closing = closing_chevrons(text, opened);
    if (closing == kNowhere || is_in_a_string(text, at)) continue;
    join_at(at, '<');
    join_at(closing, '>');
    at = closing;
  }
}

bool is_letter(char each) { return std::isalpha(static_cast<unsigned char>(each)) != 0; }

bool is_of_a_word(char each) {
  return std::isalnum(static_cast<unsigned char>(each)) != 0 || each == '_';
}

// Past blanks and comments, and past the backslashes that continue a macro.
size_t next_token(std::string_view text, size_t at) {
  while ((at = text.find_first_not_of(" \t\r\n\\", at)) != kNowhere) {
    const std::string_view start = text.substr(at, 2);
    if (start != "//" && start != "/*") return at;
    const std::string_view closing = start == "//" ? "\n" : "*/";
    at = text.find(closing, at + 2);
    if (at != kNowhere) at += closing.size();
  }
  return text.size();
}

// A word or one other character. It is empty at the end of the text.
std::string_view token_at(std::string_view text, size_t at) {
  const std::string_view rest = text.substr(at);
  const auto length = std::ranges::find_if_not(rest, is_of_a_word) - rest.begin();
  return rest.substr(0, std::max<size_t>(length, 1));
}

// Moves past the token if it is one of these.
bool take(std::string_view text, size_t& at, std::initializer_list<std::string_view> tokens) {
  const std::string_view token = token_at(text, at);
  if (std::ranges::count(tokens, token) == 0) return false;
  at = next_token(text, at + token.size());
  return true;
}

// Where the strings of an asm statement end, if operands follow them.
size_t end_of_instructions(std::string_view text, size_t at) {
  if (!take(text, at, {"asm", "__asm", "__asm__"})) return kNowhere;
  take(text, at, {"volatile", "__volatile__"});
  if (!take(text, at, {"("})) return kNowhere;
  while (token_at(text, at) == "\"") {
    for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
    at = next_token(text, at + 1);
  }
  return token_at(text, at) == ":" ? at : kNowhere;
}

// One letter and a number, as in %k0, is an operand of x86's instructions.
void escape_registers(std::string& text) {
  for (size_t at = 0; (at = text.find("asm", at)) != kNowhere; ++at) {
    size_t start = at;
    while (start > 0 && is_of_a_word(text[start - 1])) --start;
    size_t end = end_of_instructions(text, start);
    if (end == kNowhere || is_in_a_string(text, start)) continue;
    for (; (at = text.find('%', at)) < end - 2; at += 2) {
      if (!is_letter(text[at + 1]) || !is_letter(text[at + 2])) continue;
      text.insert(at, "%");
      ++end;
    }
    at = end;
  }
}

// Any other word may be a macro that gives a loop.
void drop_idle_unrolling(std::string& text) {
  constexpr std::string_view kPragma = "#pragma unroll";
  for (size_t at = 0; (at = text.find(kPragma, at)) != kNowhere; ++at) {
    size_t next = next_token(text, text.find('\n', at));
    if (!is_in_a_string(text, at) &&
        take(text, next,
             {"{", "}", "if", "switch", "return", "using", "auto", "const", "constexpr", "bool",
              "int", "unsigned", "long", "float", "double"})) {
      text.replace(at, kPragma.size(), "#pragma unheard");  // Clang ignores one that it lacks.
    }
  }
}

// Whether `arguments>(` comes next. With so few operators, comparisons would make no sense there.
bool closes_before_a_call(std::string_view text) {
  int angles = 1, parentheses = 0;
  for (size_t at = 0; at < text.size() && parentheses >= 0; ++at) {
    const char each = text[at];
    if (!is_of_a_word(each) && !contains("<>(),:+-*/% \t\r\n", {&each, 1})) return false;
    parentheses += each == '(' ? 1 : each == ')' ? -1 : 0;
    if (parentheses == 0) angles += each == '<' ? 1 : each == '>' ? -1 : 0;
    if (angles == 0) return text.substr(at).starts_with(">(");
  }
  return false;
}

// The keyword is allowed before any member template. It is left out before the usual types, from
// which Clang can tell for itself, so that an error quotes most lines as they were written.
void mark_member_templates(std::string& text) {
  constexpr std::string_view kKeyword = "template ";
  for (size_t at = 0; (at = text.find('<', at)) != kNowhere; ++at) {
    size_t name = at;
    while (name > 0 && is_of_a_word(text[name - 1])) --name;
    const std::string_view before(text.data(), name);
    if (!before.ends_with('.') && !before.ends_with("->")) continue;
    if (!is_letter(text[name]) || token_at(text, name) == "operator") continue;
    size_t first = at + 1;
    if (token_at(text, first).ends_with("_t") ||
        take(text, first, {"<", "at", "bool", "c10", "double", "float", "int", "long", "torch"})) {
      continue;
    }
    if (!closes_before_a_call(std::string_view(text).substr(first)) || is_in_a_string(text, at)) {
      continue;
    }
    text.insert(name, kKeyword);
    at += kKeyword.size();
  }
}

// Eigen, for one, takes a way that only nvcc can compile if it finds both compilers' macros.
void hide_nvcc_from_those_who_know_clang(std::string& text) {
  if (!contains(text, "__clang__") || !contains(text, "__CUDA__")) return;
  constexpr std::string_view kMacro = "__NVCC__";
  for (size_t at = 0; (at = text.find(kMacro, at)) != kNowhere;) {
    text.replace(at, kMacro.size(), "__nvcc__");
  }
}

// Past a token, a literal with its contents, or a whole directive.
size_t end_of_token(std::string_view text, size_t at) {
  const char first = text[at];
  const bool is_quote = first == '"' || (first == '\'' && (at == 0 || !is_of_a_word(text[at - 1])));
  if (first != '#' && !is_quote) return at + token_at(text, at).size();
  for (++at; at < text.size() && text[at] != '\n'; ++at) {
    if (is_quote && text[at] == first) return at + 1;
    if (text[at] == '\\') at += text.substr(at + 1).starts_with("\r\n") ? 2 : 1;
  }
  return at;
}

struct Braces {
  size_t opening, closing;
};

// Of the function whose declaration goes on at `at`. Nullopt if an #if may move one of them.
std::optional<Braces> body_after(std::string_view text, size_t at) {
  size_t opening = kNowhere;
  int depth = 0;
  std::vector<int> depths_at_ifs;
  for (; (at = next_token(text, at)) < text.size(); at = end_of_token(text, at)) {
    const char each = text[at];
    if (each == '#') {
      const std::string_view directive = token_at(text, next_token(text, at + 1));
      if (directive.starts_with("if")) depths_at_ifs.push_back(depth);
      if (!directive.starts_with("el") && directive != "endif") continue;
      if (depths_at_ifs.empty() || depths_at_ifs.back() != depth) break;
      if (directive == "endif") depths_at_ifs.pop_back();
    }
    if (depth == 0 && (each == ';' || each == ')' || each == '}')) break;
    if (depth == 0 && each == '{') opening = at;
    depth += each == '(' || each == '{' ? 1 : each == ')' || each == '}' ? -1 : 0;
    if (depth == 0 && each == '}') {
      // Braces in the declaration, as in `requires { ... }`, have more of it after them.
      const bool is_body = !contains("{>&|,)", token_at(text, next_token(text, at + 1)));
      const bool is_last = next_token(text, at + 1) == text.size();
      if (depths_at_ifs.empty() && (is_body || is_last)) return Braces{opening, at};
      break;
    }
  }
  return std::nullopt;
}

}  // namespace

std::string with_kernels_discarded(std::string text) {
  if (!contains(text, "__global__")) return text;
  for (size_t at = 0; (at = next_token(text, at)) < text.size(); at = end_of_token(text, at)) {
    if (token_at(text, at) != "__global__") continue;
    if (const auto body = body_after(text, at)) {
      text.insert(body->closing, "}");
      text.insert(body->opening + 1, " if constexpr (false) {");
    }
  }
  return text;
}

std::string in_clangs_spelling(std::string text) {
  join_chevrons(text);
  escape_registers(text);
  drop_idle_unrolling(text);
  mark_member_templates(text);
  hide_nvcc_from_those_who_know_clang(text);
  return text;
}

}  // namespace ds_jit::extension
