#include "jit/extension/declarations.h"

#include <algorithm>
#include <initializer_list>
#include <optional>

#include "base/error.h"

namespace ds_jit::jit {
namespace {

bool is_one_of(const Token& token, std::initializer_list<std::string_view> choices) {
  return std::ranges::count(choices, token.text) > 0;
}

// The parentheses after these are not a function's parameters.
bool takes_an_operand(const Token& token) {
  return is_one_of(token, {"__attribute__", "__declspec", "__launch_bounds__", "__maxnreg__",
                           "__cluster_dims__", "alignas", "decltype", "__typeof__", "noexcept",
                           "explicit", "requires", "asm", "__asm__"});
}

class Parser {
 public:
  explicit Parser(const Tokens& tokens) : tokens_(tokens) {}

  // Namespaces and `extern "C"` blocks are transparent, so their braces are simply passed over.
  std::vector<Declaration> read_scope(size_t at, size_t end, int depth) {
    constexpr int kMaxNesting = 256;
    if (depth > kMaxNesting) fail<CompileError>("classes are nested over {} deep", kMaxNesting);
    std::vector<Declaration> found;
    while (at < end) {
      if (const size_t next = past_what_declares_nothing(at); next != at) {
        at = next;
      } else {
        found.push_back(read_declaration(at, end, depth));
        at = found.back().end;
      }
    }
    return found;
  }

 private:
  const Token& token(size_t at) const {
    static constexpr Token kEnd{Token::Kind::kPunctuation, ";"};
    return at < tokens_.size() ? tokens_[at] : kEnd;
  }

  size_t past_what_declares_nothing(size_t at) const {
    const Token& first = token(at);
    if (first.kind == Token::Kind::kPragma || first == ";" || first == "}") return at + 1;
    if (is_one_of(first, {"public", "protected", "private"})) return at + 2;
    if (first == "extern" && token(at + 2) == "{") return at + 3;
    if (first != "namespace" && (first != "inline" || token(at + 1) != "namespace")) return at;
    size_t next = at;
    while (!is_one_of(token(next), {"{", "=", ";"})) ++next;
    return token(next) == "{" ? next + 1 : at;
  }

  size_t past_brackets(size_t at) const {
    int depth = 0;
    do {
      depth += is_one_of(token(at), {"(", "[", "{"})   ? 1
               : is_one_of(token(at), {")", "]", "}"}) ? -1
                                                       : 0;
    } while (++at < tokens_.size() && depth > 0);
    return at;
  }

  std::optional<size_t> past_angles(size_t at, bool blanks_mean_less_than) const {
    for (int depth = 0; !is_one_of(token(at), {";", ")", "]", "}"});) {
      const bool is_spaced = token(at).follows_blank && token(at + 1).follows_blank;
      const bool may_open = token(at - 1).is_word() && !(blanks_mean_less_than && is_spaced);
      if (token(at) == "<" && (depth == 0 || may_open)) ++depth;
      if (token(at) == ">" && --depth == 0) return at + 1;
      at = past_brackets(at);
    }
    return std::nullopt;
  }

  // Only a compiler knows whether a `<` among template arguments opens a list.
  size_t past_angles(size_t at) const {
    if (const auto end = past_angles(at, true)) {
      if (token(*end) != ">" && token(*end) != ",") return *end;
    }
    return past_angles(at, false).value_or(at + 1);
  }

  size_t read_template_heads(size_t at, Declaration& found) const {
    if (token(at) == "extern" && token(at + 1) == "template") ++at;
    while (token(at) == "template") {
      found.is_instantiation = token(++at) != "<";
      if (found.is_instantiation) break;
      (token(at + 1) == ">" ? found.is_specialization : found.is_template) = true;
      at = past_angles(at);
    }
    return at;
  }

  // `at` is just past `operator`. Returns the opening of the parameters.
  size_t past_operator_name(size_t at) const {
    if (token(at) == "(") at += 2;
    while (token(at) != "(" && token(at) != ";") ++at;
    return at;
  }

  // From past the parameters: qualifiers, a constructor's initialisers, and then the body.
  size_t read_rest_of_function(size_t at, Declaration& found) const {
    bool has_initializers = false;
    for (; token(at) != ";"; at = past_brackets(at)) {
      has_initializers = has_initializers || token(at) == ":";
      found.is_defaulted = found.is_defaulted || is_one_of(token(at), {"default", "delete"});
      const bool initializes =
          has_initializers && (token(at - 1).is_word() || token(at - 1) == ">");
      if (token(at) != "{" || initializes) continue;
      found.body = at;
      at = past_brackets(at);
      while (token(at) == "catch") at = past_brackets(past_brackets(at + 1));
      return at;
    }
    return at + 1;
  }

  void add_words(size_t begin, size_t end, std::vector<std::string_view>& words) const {
    for (size_t at = begin; at < end; ++at) {
      if (token(at).is_word()) words.push_back(token(at).text);
    }
  }

  // What has been read of one declarator.
  struct Name {
    std::string_view word;
    std::string_view qualifier;
    std::vector<std::string_view> arguments;
  };

  static void declare(Name& name, Declaration& found) {
    if (!name.word.empty()) found.names.push_back(name.word);
    if (!name.qualifier.empty()) found.names.push_back(name.qualifier);
    if (!name.arguments.empty()) found.specialized_for = std::move(name.arguments);
    name = {};
  }

  Declaration read_declaration(size_t begin, size_t limit, int depth) {
    Declaration found{.begin = begin};
    const size_t start = read_template_heads(begin, found);
    const bool is_unnamed = token(start) == "static_assert" ||
                            (token(start) == "using" && token(start + 1) == "namespace");
    if (is_unnamed)
      found = {
          .kind = Declaration::Kind::kUnnamed, .begin = begin, .specifiers = {token(start).text}};
    found.end = std::min(
        is_unnamed ? end_of_statement(start) : read_declarators(start, found, depth), limit);
    return found;
  }

  size_t end_of_statement(size_t at) const {
    while (token(at) != ";") at = past_brackets(at);
    return at + 1;
  }

  size_t read_declarators(size_t at, Declaration& found, int depth) {
    using enum Declaration::Kind;
    const auto is_alias = [&] {
      return found.has("typedef") || found.has("using") || found.has("namespace") ||
             found.has("concept");
    };
    Name name;
    bool awaits_class_body = false;
    while (token(at) != ";") {
      const Token& now = token(at);
      size_t next = past_brackets(at);
      found.is_pointer = found.is_pointer || now == "*";
      if (takes_an_operand(now) && token(next) == "(") {
        next = past_brackets(next);
      } else if (now == "operator" && !is_alias()) {
        found.is_operator = true;
        name = {.word = "operator", .qualifier = token(at - 1) == "::" ? name.word : ""};
        next = past_operator_name(next);
      } else if (is_one_of(now, {"struct", "class", "union", "enum"})) {
        awaits_class_body = true;
        found.specifiers.push_back(now.text);
      } else if (now.is_word() && now != "final") {
        const bool is_qualified = token(at - 1) == "::" || token(at - 1) == "~";
        name = {.word = now.text, .qualifier = is_qualified ? name.word : ""};
        found.specifiers.push_back(now.text);
      } else if (now == "<") {
        next = past_angles(at);
        add_words(at, next, name.arguments);
      } else if (awaits_class_body && (now == ":" || now == "{")) {
        declare(name, found);
        next = read_class_body(at, found, depth);
        awaits_class_body = false;
      } else if (now == "(" && is_one_of(token(at + 1), {"*", "&"})) {  // void (*name)(int)
        add_words(at, next, found.names);
        name = {};
        if (token(next) == "(") next = past_brackets(next);
      } else if (now == "(" && !is_alias() && opens_parameters(at)) {
        found.kind = kFunction;
        declare(name, found);
        return read_rest_of_function(next, found);
      } else if (now == "=" || now == ",") {
        declare(name, found);
        if (now == "=") next = past_initializer(next);
      }
      at = next;
    }
    if (is_alias() || is_one_of(token(at - 2), {"struct", "class", "union"})) {
      found.kind = kType;
    }
    if (found.kind == kType && !is_alias() && !awaits_class_body && !name.word.empty()) {
      found.kind = kVariable;  // struct Pair { ... } pair;
    }
    declare(name, found);
    return at + 1;
  }

  // Otherwise they hold a variable's initial value.
  bool opens_parameters(size_t at) const {
    const Token& first = token(at + 1);
    return first.is_word() ? !is_one_of(first, {"true", "false", "nullptr", "sizeof"})
                           : is_one_of(first, {")", ".", "::", "["});
  }

  size_t past_initializer(size_t at) const {
    while (token(at) != ";" && token(at) != ",") {
      const bool may_open = token(at) == "<" && token(at - 1).is_word();
      at = may_open ? past_angles(at, true).value_or(at + 1) : past_brackets(at);
    }
    return at;
  }

  size_t read_class_body(size_t at, Declaration& found, int depth) {
    found.kind = Declaration::Kind::kType;
    while (token(at) != "{" && token(at) != ";") {
      at = token(at) == "<" ? past_angles(at) : past_brackets(at);
    }
    if (token(at) == ";") return at;
    const size_t end = past_brackets(at);
    if (!found.has("enum")) {
      found.members = read_scope(at + 1, end - 1, depth + 1);
    } else if (!found.has("class") && !found.has("struct")) {
      add_words(at, end, found.names);
    }
    return end;
  }

  const Tokens& tokens_;
};

}  // namespace

bool Declaration::has(std::string_view specifier) const {
  return std::ranges::count(specifiers, specifier) > 0;
}

std::vector<Declaration> declarations_in(const Tokens& tokens) {
  return Parser(tokens).read_scope(0, tokens.size(), 0);
}

}  // namespace ds_jit::jit
