#include "jit/variable_uses.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <set>
#include <vector>

#include "base/text.h"

namespace ds_jit::jit {
namespace {

using Words = std::vector<std::string>;

// A function's instructions, or a variable's initial value as one statement.
struct Definition {
  bool is_variable = false;
  bool is_device_variable = false;
  std::vector<Words> statements;
};
using Definitions = std::map<std::string, Definition>;

constexpr std::string_view kBetweenWords = " \t\r,[]{}()+=|;";

bool starts_with_any(std::string_view word, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return word.starts_with(start); });
}

// Strings, tables and vtables of the compiler, and the records of a debug kernel.
bool is_users(std::string_view symbol) {
  return !starts_with_any(symbol, {"$", "__const_$", "__cudart_", "__unnamed_", "_ZT", "ds_jit_",
                                   "_ZN6ds_jit", "_ZZN6ds_jit"});
}

// A declaration starts in the first column, and its name is the first word that is no attribute.
Definitions definitions_in(std::string_view ptx) {
  Definitions definitions;
  Definition* current = nullptr;
  for (std::string_view line : split(ptx, "\n")) {
    line = line.substr(0, line.find("//"));
    Words words = split(line, kBetweenWords);
    const auto has = [&](const char* word) { return std::ranges::count(words, word) > 0; };
    const bool is_variable = has(".global") || has(".const");
    if (line.starts_with('.') && (is_variable || has(".entry") || has(".func"))) {
      const auto name = std::ranges::find_if(words, [](const std::string& word) {
        return word.find_first_of(".0123456789") != 0 && !word.starts_with("func_retval");
      });
      if (name == words.end()) continue;
      Definition& defined = definitions[*name];
      defined.is_variable = is_variable;
      defined.is_device_variable = has(".global") && is_users(*name);
      if (is_variable) defined.statements = {Words(name + 1, words.end())};
      if (!is_variable) current = &defined;
    } else if (current != nullptr) {
      for (const std::string& statement : split(line, ";")) {
        words = split(statement, kBetweenWords);
        std::erase_if(words, [](const std::string& word) { return word.starts_with('@'); });
        if (!words.empty()) current->statements.push_back(words);
      }
    }
    if (has(".section")) current = nullptr;  // Debug information names everything.
  }
  return definitions;
}

void add_reachable(const std::string& name, Definitions& unreached, Definitions& reached) {
  auto node = unreached.extract(name);
  if (!node) return;
  for (const Words& statement : reached.insert(std::move(node)).position->second.statements) {
    for (const std::string& word : statement) add_reachable(word, unreached, reached);
  }
}

enum class Access : std::uint8_t { kReads, kEscapes, kWrites };

// Follows the variable's address through registers, in any order of the instructions.
Access access_to(const std::string& variable, const Definition& user) {
  std::set<std::string> addresses{variable};
  const auto is_address = [&](const std::string& word) { return addresses.contains(word); };
  Access access = Access::kReads;
  for (size_t known = 0; known != addresses.size();) {
    known = addresses.size();
    for (const Words& words : user.statements) {
      if (std::ranges::none_of(words, is_address)) continue;
      if (user.is_variable || words.size() < 2) return Access::kEscapes;
      const std::string& operation = words.front();
      if (starts_with_any(operation, {"mov.", "cvta.", "add.", "sub.", "mad.", "selp."})) {
        addresses.insert(words[1]);
      } else if (starts_with_any(operation, {"atom.", "red."}) ||
                 (operation.starts_with("st.") && is_address(words[1]))) {
        return Access::kWrites;
      } else if (!starts_with_any(operation, {"ld.", "ldu.", "setp.", "prefetch"})) {
        access = Access::kEscapes;
      }
    }
  }
  return access;
}

}  // namespace

VariableUses variable_uses_of(std::string_view entry, std::string_view ptx) {
  if (!contains(ptx, ".global ")) return {};
  Definitions unreached = definitions_in(ptx);
  Definitions reached;
  add_reachable(std::string(entry), unreached, reached);

  VariableUses uses;
  for (const auto& [name, variable] : reached) {
    if (!variable.is_device_variable) continue;
    Access access = Access::kReads;
    for (const auto& [unused, user] : reached) access = std::max(access, access_to(name, user));
    // The addresses in an initial value differ between modules, so it must not be copied in vain.
    const bool holds_addresses = std::ranges::any_of(
        variable.statements.front(), [&](const auto& word) { return reached.contains(word); });
    uses[name] = access == Access::kWrites || (access == Access::kEscapes && !holds_addresses);
  }
  return uses;
}

std::string lasting_name_of(std::string_view symbol) {
  std::string name;
  while (!symbol.empty()) {
    size_t length = 0;
    const char* part = std::from_chars(symbol.data(), symbol.data() + symbol.size(), length).ptr;
    const auto digits = static_cast<size_t>(part - symbol.data());
    const std::string_view whole = symbol.substr(0, std::max<size_t>(digits + length, 1));
    if (!starts_with_any(whole.substr(digits), {"_INTERNAL_", "_GLOBAL__N_"})) name += whole;
    symbol.remove_prefix(whole.size());
  }
  return name;
}

}  // namespace ds_jit::jit
