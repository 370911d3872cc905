#include "jit/extension/device_program.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "base/text.h"
#include "jit/extension/extension_job.h"
#include "jit/extension/halves.h"

namespace ds_jit::jit {
namespace {

std::string spelling_of(const Tokens& tokens, size_t at) {
  const Token& token = tokens[at];
  std::string text(token.text);
  if (!kLongHas32Bits) return text;
  if (token.kind == Token::Kind::kNumber) {
    const std::string lower = lowercase(text);
    const size_t letter = lower.find('l');
    const bool is_real = lower.find_first_of(lower.starts_with("0x") ? ".p" : ".e") < letter;
    if (letter == std::string::npos || is_real || contains(lower, "ll")) return text;
    return text.insert(letter, 1, text[letter]);
  }
  const auto is_beside = [&](std::string_view word) {
    return (at > 0 && tokens[at - 1] == word) || (at + 1 < tokens.size() && tokens[at + 1] == word);
  };
  return token == "long" && !is_beside("long") && !is_beside("double") ? "long long" : text;
}

bool is_class_keyword(const Token& token) {
  return token == "struct" || token == "union" || token == "class";
}

// `at` is an opening bracket, and `closing` is its counterpart.
size_t past_group(const Tokens& tokens, size_t at, std::string_view closing) {
  const std::string_view opening = tokens[at].text;
  int depth = 0;
  do {
    depth += tokens[at] == opening ? 1 : tokens[at] == closing ? -1 : 0;
  } while (++at < tokens.size() && depth > 0);
  return at;
}

// In `__attribute__((aligned(8))) struct Pair {...};` the attribute belongs to nothing, so the host
// ignores it too. Left in, it would be refused like one that only NVRTC ignores.
void drop_idle_attributes(Tokens& tokens) {
  for (size_t at = 0; at + 1 < tokens.size(); ++at) {
    if (tokens[at] != "__attribute__") continue;
    const size_t keyword = past_group(tokens, at + 1, ")");
    if (keyword == tokens.size() || !is_class_keyword(tokens[keyword])) continue;
    size_t body = keyword;
    while (body < tokens.size() && tokens[body] != "{" && tokens[body] != ";") ++body;
    // Otherwise the braces are a function's body or a variable's value.
    const bool is_definition =
        body == keyword + 2 || (body > keyword + 2 && tokens[keyword + 2] == ":");
    if (body == tokens.size() || tokens[body] != "{" || !is_definition) continue;
    const size_t end = past_group(tokens, body, "}");
    if (end == tokens.size() || tokens[end] != ";") continue;
    tokens.erase(tokens.begin() + static_cast<ptrdiff_t>(at),
                 tokens.begin() + static_cast<ptrdiff_t>(keyword));
  }
}

// NVRTC heeds an attribute after `struct`, and not one after the closing brace.
void move_attributes_forward(Tokens& tokens) {
  std::vector<size_t> heads;  // For each open brace, what follows its class's keyword, or 0.
  size_t head = 0;
  for (size_t at = 0; at < tokens.size(); ++at) {
    const Token& token = tokens[at];
    if (is_class_keyword(token)) head = at + 1;
    if (token == ";") head = 0;
    if (token == "{") heads.push_back(std::exchange(head, 0));
    if (token != "}" || heads.empty()) continue;
    const size_t name = heads.back();
    heads.pop_back();
    while (name != 0 && at + 2 < tokens.size() && tokens[at + 1] == "__attribute__") {
      const size_t end = past_group(tokens, at + 2, ")");
      const auto place = [&](size_t index) {
        return tokens.begin() + static_cast<ptrdiff_t>(index);
      };
      tokens[at + 1].follows_blank = true;
      std::rotate(place(name), place(at + 1), place(end));
      at = end - 1;
    }
  }
}

// Each token is on the line that it came from.
std::string text_of(const Tokens& tokens) {
  std::string text;
  const Token* previous = nullptr;
  for (size_t at = 0; at < tokens.size(); ++at) {
    const Token& token = tokens[at];
    if (token.text.starts_with("#pragma ds_jit")) continue;
    const bool is_near = previous != nullptr && previous->file == token.file &&
                         previous->kind != Token::Kind::kPragma &&
                         token.kind != Token::Kind::kPragma;
    if (is_near && token.line == previous->line + 1) {
      text += '\n';
    } else if (!is_near || token.line != previous->line) {
      text += format_text("\n#line {} {}\n", token.line, token.file);
    } else if (token.follows_blank || (token.is_word() && previous->is_word())) {
      text += ' ';
    }
    text += spelling_of(tokens, at);
    previous = &token;
  }
  return text;
}

// "ns::scale<float>(float*, int)"
struct KernelName {
  explicit KernelName(std::string_view demangled) {
    size_t opening = demangled.size();
    for (int depth = 0; opening > 0;) {
      const char letter = demangled[--opening];
      depth += letter == ')' ? 1 : letter == '(' ? -1 : 0;
      if (depth == 0) break;
    }
    qualified = demangled.substr(0, opening);
    parameters = demangled.substr(opening);
    plain = qualified.substr(0, qualified.find('<'));
    plain.remove_prefix(plain.rfind(':') + 1);
  }

  std::string_view qualified, plain, parameters;
};

}  // namespace

std::vector<DeviceProgram> device_programs(const Job& job, std::string_view preprocessed) {
  const KernelName name(job.kernel);
  const DeviceHalf half = device_half(preprocessed, name.plain, job.kernel);
  std::string glue = "# 1 \"<launch>\"\n";
  if (job.kernel == kVariablesKernel) glue += format_text("__global__ void {} {{}}\n", job.kernel);
  glue += half.kernel_is_overloaded
              ? format_text("constexpr void (*{}){} = &::{};\n", kEntryName, name.parameters,
                            name.qualified)
              : format_text("constexpr auto {} = &::{};\n", kEntryName, name.qualified);

  Tokens tokens = half.tokens;
  drop_idle_attributes(tokens);
  move_attributes_forward(tokens);
  std::ranges::copy(tokenize(glue), std::back_inserter(tokens));
  const std::string body =
      format_text("#include <ds_jit/extension/device.h>\n{}\n", text_of(tokens));
  std::vector<DeviceProgram> programs = preambles_for(tokens);
  for (DeviceProgram& program : programs) program.text += body;
  return programs;
}

}  // namespace ds_jit::jit
