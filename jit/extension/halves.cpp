#include "jit/extension/halves.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <span>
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

  void drop_methods(const std::vector<Declaration>& scope, bool (*is_unwanted)(const Declaration&)) {
    for (const Declaration& each : scope) {
      for (const Declaration& member : each.members) {
        if (member.kind == kFunction && is_unwanted(member)) drop(member.begin, member.end);
      }
      drop_methods(each.members, is_unwanted);
    }
  }

  // Keeps what is always needed, and whatever kept tokens name.
  void prune(const std::function<Need(const Declaration&)>& need_of) {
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

    std::set<const Declaration*> kept;
    while (!unread.empty()) {
      const Declaration* next = unread.back();
      unread.pop_back();
      if (!kept.insert(next).second) continue;
      for (size_t at = next->begin; at < next->end; ++at) {
        if (!is_kept[at] || (at > 0 && (tokens[at - 1] == "." || tokens[at - 1] == "->"))) continue;
        const auto [first, last] = waiting.equal_range(tokens[at].text);
        for (auto named = first; named != last; ++named) unread.push_back(named->second);
        waiting.erase(first, last);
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
    const bool is_fixed = each.has("const") || each.has("__constant__");
    return is_on_device(each) && is_fixed ? Need::kIfNamed : Need::kAlways;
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

void refuse_device_lambdas(const Selection& host) {
  for (size_t at = 1; at < host.tokens.size(); ++at) {
    const Token& token = host.tokens[at];
    const bool follows_captures = host.tokens[at - 1] == "]" && host.tokens[at - 2] != "]";
    if (host.is_kept[at] && follows_captures && (token == "__device__" || token == "__host__")) {
      fail<CompileError>(
          "{}:{}: error: ds_jit does not support a __device__ lambda in host code; make it a "
          "struct with a __device__ operator()",
          token.file.substr(1, token.file.size() - 2), token.line);
    }
  }
}

}  // namespace

std::string host_half(std::string_view preprocessed) {
  Selection host(preprocessed);
  host.drop_methods(host.declarations, [](const Declaration& method) {
    return is_only_on_device(method) && !is_constant(method);
  });
  // To Clang, a function that is left is the host's.
  std::vector<std::string_view> texts;
  for (const Token& token : host.tokens) {
    texts.push_back(token == "__global__"                            ? "__attribute__((global))"
                    : token == "__forceinline__"                     ? "inline"
                    : token == "__device__" || token == "__host__" || token == "__noinline__" ? ""
                                                                     : token.text);
  }
  for (const Declaration& each : host.declarations) {
    if (is_kernel(each) && each.body != 0) host.drop(each.body + 1, each.end - 1);
    if (each.kind != kVariable) continue;
    for (size_t at = each.begin; at < each.end; ++at) {
      if (host.tokens[at] == "__device__") texts[at] = "__attribute__((device))";
      if (host.tokens[at] == "__constant__") texts[at] = "__attribute__((constant))";
    }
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

DeviceHalf device_half(std::string_view preprocessed, std::string_view kernel) {
  Selection device(preprocessed);
  device.drop_methods(device.declarations, is_only_on_host);
  int definitions = 0;
  device.prune([&](const Declaration& each) {
    if (!is_kernel(each)) return need_on_device(each);
    if (each.is_instantiation || std::ranges::count(each.names, kernel) == 0) return Need::kNever;
    if (each.body != 0 && !each.is_specialization) ++definitions;
    return Need::kAlways;
  });
  DeviceHalf half{.kernel_is_overloaded = definitions > 1};
  for (size_t at = 0; at < device.tokens.size(); ++at) {
    if (device.is_kept[at]) half.tokens.push_back(device.tokens[at]);
  }
  return half;
}

}  // namespace ds_jit::jit
