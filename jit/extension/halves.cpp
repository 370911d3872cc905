#include "jit/extension/halves.h"

#include <algorithm>
#include <functional>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "jit/extension/declarations.h"

namespace ds_jit::jit {
namespace {

using enum Declaration::Kind;

enum class Need : std::uint8_t { kNever, kIfNamed, kAlways };

bool is_kernel(const Declaration& each) { return each.has("__global__"); }
bool is_constant(const Declaration& each) { return each.has("constexpr") || each.has("consteval"); }
bool is_on_device(const Declaration& each) {
  return each.has("__device__") || each.has("__constant__") || each.has("__shared__");
}

bool may_be_written(const Declaration& variable) {
  // In `const float* p`, only what is pointed to is constant.
  const bool is_fixed = is_constant(variable) || (variable.has("const") && !variable.is_pointer);
  return variable.has("__device__") && !variable.has("__constant__") &&
         !variable.has("__shared__") && !is_fixed;
}

// Which tokens one half keeps.
class Selection {
 public:
  explicit Selection(std::string_view preprocessed)
      : tokens(tokenize(preprocessed)),
        declarations(declarations_in(tokens)),
        is_kept(tokens.size(), true) {}

  void drop(size_t begin, size_t end) {
    for (size_t at = begin; at < end; ++at) is_kept[at] = false;
  }

  void drop_methods(const std::vector<Declaration>& scope,
                    bool (*is_unwanted)(const Declaration&)) {
    for (const Declaration& each : scope) {
      for (const Declaration& member : each.members) {
        if (member.kind == kFunction && is_unwanted(member)) drop(member.begin, member.end);
      }
      drop_methods(each.members, is_unwanted);
    }
  }

  // Keeps what is always needed, and whatever kept tokens or `also_named` name.
  void prune(const std::function<Need(const Declaration&)>& need_of,
             const Tokens& also_named = {}) {
    std::unordered_multimap<std::string_view, const Declaration*> waiting;
    std::vector<const Declaration*> unread;
    const std::set<std::string_view> types = own_types();
    for (const Declaration& each : declarations) {
      const Need need = need_of(each);
      if (need == Need::kAlways) unread.push_back(&each);
      if (need != Need::kIfNamed) continue;
      for (const std::string_view name : each.names) waiting.emplace(name, &each);
      // A library uses its own template's specialization, such as std::hash<Key>, unseen.
      if (each.names.empty() || types.contains(each.names.front())) continue;
      for (const std::string_view argument : each.specialized_for) {
        if (types.contains(argument)) waiting.emplace(argument, &each);
      }
    }

    const auto want = [&](const Token& word) {
      const auto [first, last] = waiting.equal_range(word.text);
      for (auto named = first; named != last; ++named) unread.push_back(named->second);
      waiting.erase(first, last);
    };
    std::ranges::for_each(also_named, want);
    std::set<const Declaration*> kept;
    while (!unread.empty()) {
      const Declaration* next = unread.back();
      unread.pop_back();
      if (!kept.insert(next).second) continue;
      for (size_t at = next->begin; at < next->end; ++at) {
        if (!is_kept[at] || (at > 0 && (tokens[at - 1] == "." || tokens[at - 1] == "->"))) continue;
        want(tokens[at]);
      }
    }
    for (const Declaration& each : declarations) {
      if (!kept.contains(&each)) drop(each.begin, each.end);
    }
  }

  const Tokens tokens;
  const std::vector<Declaration> declarations;
  std::vector<bool> is_kept;

 private:
  [[nodiscard]] std::set<std::string_view> own_types() const {
    std::set<std::string_view> names;
    for (const Declaration& each : declarations) {
      if (each.kind == kType && each.specialized_for.empty()) {
        names.insert(each.names.begin(), each.names.end());
      }
    }
    return names;
  }
};

bool is_only_on_device(const Declaration& function) {
  return is_on_device(function) && !function.has("__host__") && !is_kernel(function);
}

bool is_only_on_host(const Declaration& function) {
  return !is_on_device(function) && !is_constant(function) && !function.is_defaulted;
}

Need need_on_host(const Declaration& each) {
  if (each.kind == kFunction && is_only_on_device(each)) {
    return is_constant(each) ? Need::kIfNamed : Need::kNever;
  }
  if (each.has("__shared__")) return Need::kNever;
  if (each.kind == kUnnamed || each.is_instantiation || each.is_operator) return Need::kAlways;
  if (each.kind == kType || is_constant(each)) return Need::kIfNamed;
  if (each.kind == kVariable) {
    // Kernels share a __device__ variable through the host, so it must be registered.
    return is_on_device(each) && !may_be_written(each) ? Need::kIfNamed : Need::kAlways;
  }
  if (is_kernel(each)) return each.is_template ? Need::kIfNamed : Need::kAlways;
  const bool is_local =
      each.is_template || each.has("static") || each.has("inline") || each.has("__forceinline__");
  return is_on_device(each) && is_local ? Need::kIfNamed : Need::kAlways;
}

Need need_on_device(const Declaration& each) {
  if (each.is_instantiation) return Need::kNever;
  switch (each.kind) {
    case kUnnamed:  // The host has checked the assertions.
      return each.has("static_assert") ? Need::kNever : Need::kAlways;
    case kType:
      return Need::kIfNamed;
    case kVariable:
      if (is_on_device(each)) return Need::kAlways;
      return each.has("const") || is_constant(each) ? Need::kIfNamed : Need::kNever;
    default:
      if (is_only_on_host(each)) return Need::kNever;
      return is_only_on_device(each) || each.is_operator ? Need::kAlways : Need::kIfNamed;
  }
}

[[noreturn]] void refuse_at(const Token& token, std::string_view what, std::string_view remedy) {
  fail<CompileError>("{}:{}: error: ds_jit does not support {}; {}",
                     token.file.substr(1, token.file.size() - 2), token.line, what, remedy);
}

void refuse_device_lambdas(const Selection& host) {
  for (size_t at = 2; at < host.tokens.size(); ++at) {
    const Token& token = host.tokens[at];
    const bool follows_captures = host.tokens[at - 1] == "]" && host.tokens[at - 2] != "]";
    if (host.is_kept[at] && follows_captures && (token == "__device__" || token == "__host__")) {
      refuse_at(token, "a __device__ lambda in host code",
                "make it a struct with a __device__ operator()");
    }
  }
}

// The host cannot name these, so each kernel would silently have a copy of its own.
void refuse_unshared_variables(const Tokens& tokens, const Declaration& each) {
  constexpr std::string_view kRemedy = "make it a plain __device__ variable outside any function";
  if (each.kind == kVariable && each.is_template && may_be_written(each)) {
    refuse_at(tokens[each.begin], "a template of __device__ variables", kRemedy);
  }
  for (const Declaration& member : each.members) refuse_unshared_variables(tokens, member);
  if (each.body == 0 || !is_only_on_device(each)) return;
  for (size_t at = each.body; at < each.end; ++at) {
    if (tokens[at] != "static") continue;
    size_t last = tokens[at - 1].is_word() ? at - 1 : at;
    const auto ends_it = {"const", "constexpr", "__shared__", "(", "=", ";"};
    while (last + 1 < each.end && std::ranges::count(ends_it, tokens[last].text) == 0) ++last;
    if (tokens[last] == "=" || tokens[last] == ";") {
      refuse_at(tokens[at], "a static variable in a __device__ function", kRemedy);
    }
  }
}

// To Clang, a function that is left is the host's.
std::string_view spelling_on_host(const Token& token) {
  if (token == "__global__") return "__attribute__((global))";
  if (token == "__forceinline__") return "inline";
  const auto marks = {"__device__", "__host__", "__constant__", "__noinline__"};
  return std::ranges::count(marks, token.text) > 0 ? "" : token.text;
}

// Clang registers a variable that it emits, unless that is inline.
void mark_variable(const Tokens& tokens, const Declaration& variable,
                   std::vector<std::string>& texts) {
  const std::string attribute =
      format_text(" __attribute__(({}{})) ", variable.has("__constant__") ? "constant" : "device",
                  may_be_written(variable) ? ", used" : "");
  for (size_t at = variable.begin; at < variable.end && tokens[at] != "="; ++at) {
    if (tokens[at] == "inline") texts[at].clear();
    if (tokens[at] == "{" || tokens[at] == "__device__" || tokens[at] == "__constant__") {
      // After a class's body it would be the class's attribute.
      texts[tokens[at] == "{" ? variable.begin : at].insert(0, attribute);
      if (tokens[at + 1] == "inline") texts[at + 1].clear();
      return;
    }
  }
}

}  // namespace

std::string host_half(std::string_view preprocessed) {
  Selection host(preprocessed);
  host.drop_methods(host.declarations, [](const Declaration& method) {
    return is_only_on_device(method) && !is_constant(method);
  });
  std::vector<std::string> texts;
  for (const Token& token : host.tokens) texts.emplace_back(spelling_on_host(token));
  for (const Declaration& each : host.declarations) {
    refuse_unshared_variables(host.tokens, each);
    if (is_kernel(each) && each.body != 0) host.drop(each.body + 1, each.end - 1);
    if (each.kind == kVariable && is_on_device(each)) mark_variable(host.tokens, each, texts);
  }
  host.prune(need_on_host);
  refuse_device_lambdas(host);

  std::string text;
  const char* copied = std::to_address(preprocessed.begin());
  for (size_t at = 0; at < host.tokens.size(); ++at) {
    const std::string_view original = host.tokens[at].text;
    text.append(copied, std::to_address(original.begin()));
    if (host.is_kept[at]) text += texts[at];
    copied = std::to_address(original.end());
  }
  return text.append(copied, std::to_address(preprocessed.end()));
}

DeviceHalf device_half(std::string_view preprocessed, std::string_view kernel,
                       std::string_view full_name) {
  Selection device(preprocessed);
  device.drop_methods(device.declarations, is_only_on_host);
  int definitions = 0;
  device.prune(
      [&](const Declaration& each) {
        if (!is_kernel(each)) return need_on_device(each);
        if (each.is_instantiation || std::ranges::count(each.names, kernel) == 0)
          return Need::kNever;
        if (each.body != 0 && !each.is_specialization) ++definitions;
        return Need::kAlways;
      },
      tokenize(full_name));
  DeviceHalf half{.kernel_is_overloaded = definitions > 1};
  for (size_t at = 0; at < device.tokens.size(); ++at) {
    if (device.is_kept[at]) half.tokens.push_back(device.tokens[at]);
  }
  return half;
}

}  // namespace ds_jit::jit
