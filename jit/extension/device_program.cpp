#include "jit/extension/device_program.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/format.h"
#include "base/text.h"
#include "jit/extension/extension_job.h"
#include "jit/extension/halves.h"
#include "jit/extension/stand_ins.h"

namespace ds_jit::jit {
namespace {

// NVRTC follows its own system. The host half is System V code, in which a long has 64 bits.
constexpr bool kLongHas32Bits = sizeof(long) == 4;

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

// CUDA's headers are slow to parse, and torch does not bring them on Windows, so only those that
// the device code uses are included.
std::string headers_for(const Tokens& tokens) {
  constexpr std::string_view kDefinePragma = "#pragma ds_jit define ";
  constexpr std::array kInCccl{"numeric_limits", "is_",     "enable_if", "conditional", "remove_",
                               "decay",          "make_",   "integ",     "bool_",       "true_",
                               "false_",         "common_", "index_",    "void_t",      "declval",
                               "move",           "forward", "swap",      "pair",        "array",
                               "tuple",          "tie"};
  std::string defines = kLongHas32Bits ? "#define DS_JIT_DETAIL_LONG_HAS_32_BITS\n" : "";
  std::set<std::string> implied;
  std::string included;
  const auto need = [&](std::string_view header, std::string_view macro) {
    implied.insert(format_text("#include <{}>\n#define DS_JIT_DETAIL_HAS_{}\n", header, macro));
  };
  for (size_t at = 0; at < tokens.size(); ++at) {
    const std::string_view text = tokens[at].text;
    if (text.starts_with(kDefinePragma)) {
      defines += format_text("#define {}\n", text.substr(kDefinePragma.size()));
    } else if (text.starts_with(kIncludePragma)) {
      included += format_text("#include {}\n", text.substr(kIncludePragma.size()));
    }
    if (!tokens[at].is_word()) continue;
    const bool is_intrinsic = text.starts_with("__") && text != "__host__";
    if (text == "half" || text.ends_with("half2") || text == "nv_half" ||
        (is_intrinsic && (contains(text, "half") || text.starts_with("__h")))) {
      need("cuda_fp16.h", "CUDA_HALF");
    }
    if (contains(text, "nv_bfloat16") || (is_intrinsic && contains(text, "bfloat16"))) {
      need("cuda_bf16.h", "CUDA_BFLOAT16");
    }
    const bool is_standard = text == "numeric_limits" || (at >= 2 && tokens[at - 2] == "std");
    if (is_standard &&
        std::ranges::any_of(kInCccl, [&](auto start) { return text.starts_with(start); })) {
      for (const char* part : {"limits", "type_traits", "utility"}) {
        need(format_text("cuda/std/{}", part), "CCCL");
      }
      if (text == "array") need("cuda/std/array", "CCCL");
      if (contains(text, "tuple") || text == "tie") need("cuda/std/tuple", "CCCL");
    }
  }
  return defines + join(implied, "") + included;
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

std::string device_program(const Job& job, std::string_view preprocessed) {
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
  return format_text("{}#include <ds_jit/extension/device.h>\n{}\n", headers_for(tokens),
                     text_of(tokens));
}

}  // namespace ds_jit::jit
