#include "jit/properties.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/format.h"
#include "base/text.h"
#include "jit/symbol_names.h"

namespace ds_jit::jit {
namespace {

constexpr std::array kCounts{std::pair("registers=", &Properties::registers),
                             std::pair("shared=", &Properties::shared_bytes),
                             std::pair("local=", &Properties::local_bytes)};
constexpr std::array kFlags{std::pair("grid_sync=1", &Properties::synchronises_grid),
                            std::pair("stored_function=1", &Properties::may_call_stored_function)};
constexpr std::array kLists{std::pair("variable=", &Properties::variables),
                            std::pair("constant=", &Properties::constants),
                            std::pair("idle=", &Properties::idle_variables)};

// From `start` up to the next `end`. Empty if `start` is not there.
std::string_view section(std::string_view text, std::string_view start, std::string_view end) {
  text.remove_prefix(std::min(text.find(start), text.size()));
  return text.substr(0, text.find(end, start.size()));
}

std::optional<std::uint64_t> number_before(std::string_view unit, std::string_view report) {
  const size_t end = report.find(unit);
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view before = report.substr(0, end);
  return parse_number<std::uint64_t>(before.substr(before.find_last_not_of("0123456789") + 1));
}

// A cooperative launch passes the address of the grid's barrier in this register.
bool reads_grid_barrier(std::string_view symbol, std::string_view ptx) {
  constexpr std::string_view kRegister = "%envreg2;";
  constexpr std::string_view kEntry = ".entry ";
  if (!contains(ptx, kRegister)) return false;
  bool calls = false;
  bool a_helper_reads_it = false;
  std::string_view function;  // The name of the entry that the line is in; empty in a helper.
  const std::vector<std::string> lines = split(ptx, "\n");
  for (const std::string_view line : lines) {
    if (contains(line, ".func")) function = "";
    if (contains(line, kEntry)) function = trim(section(line, kEntry, "(").substr(kEntry.size()));
    if (function == symbol && contains(line, kRegister)) return true;
    calls = calls || (function == symbol && contains(line, "call"));
    a_helper_reads_it = a_helper_reads_it || (function.empty() && contains(line, kRegister));
  }
  return calls && a_helper_reads_it;
}

// A declaration starts in the first column, as in ".global .align 4 .b8 table[16] = {1};".
void list_variables(std::string_view ptx, Properties& properties) {
  std::unordered_map<std::string, int> mentions;
  for (size_t at = 0; (at = ptx.find("\n.", at)) != std::string_view::npos;) {
    ++at;
    const auto words = split(ptx.substr(at, ptx.find_first_of("[=;\n", at) - at), " \t\r");
    const auto has = [&](const char* word) { return std::ranges::count(words, word) > 0; };
    const std::string& symbol = words.back();
    const bool defines_variable = (has(".global") || has(".const")) && !has(".extern");
    if (!defines_variable || !is_authors(symbol) || contains(symbol, "$")) continue;
    if (mentions.empty()) {
      for (std::string& word : split(ptx, " \t\r\n,;=+-[]{}()")) ++mentions[std::move(word)];
    }
    if (mentions[symbol] == 1) {
      properties.idle_variables.push_back(symbol);
    } else if (has(".const")) {
      properties.constants.push_back(symbol);
    } else {
      properties.variables.push_back(symbol);
      const bool is_too_narrow = has("1") || has("2") || has("4");
      properties.may_call_stored_function |= !is_too_narrow && mentions.contains(".callprototype");
    }
  }
}

}  // namespace

Properties Properties::of_gpu_kernel(std::string_view symbol, std::string_view ptx,
                                     std::string_view log) {
  Properties properties{.synchronises_grid = reads_grid_barrier(symbol, ptx)};
  list_variables(ptx, properties);
  const std::string_view report =
      section(log, format_text("Compiling entry function '{}'", symbol), "Compiling entry");
  properties.registers = number_before(" registers", report);
  if (!properties.registers) return properties;
  properties.shared_bytes = number_before(" bytes smem", report).value_or(0);
  properties.local_bytes = number_before(" bytes stack frame", report);
  return properties;
}

Properties Properties::parse(std::string_view signature) {
  Properties properties;
  for (const std::string& word : split(signature, " ")) {
    for (const auto& [name, member] : kFlags) {
      if (word == name) properties.*member = true;
    }
    for (const auto& [name, member] : kLists) {
      if (word.starts_with(name)) (properties.*member).push_back(word.substr(word.find('=') + 1));
    }
    for (const auto& [name, member] : kCounts) {
      if (!word.starts_with(name)) continue;
      properties.*member = parse_number<std::uint64_t>(word.substr(word.find('=') + 1));
    }
  }
  return properties;
}

std::string Properties::text() const {
  std::string words;
  for (const auto& [name, member] : kFlags) {
    if (this->*member) words += format_text(" {}", name);
  }
  for (const auto& [name, member] : kCounts) {
    if (const auto& count = this->*member) words += format_text(" {}{}", name, *count);
  }
  for (const auto& [name, member] : kLists) {
    for (const std::string& symbol : this->*member) words += format_text(" {}{}", name, symbol);
  }
  return words;
}

}  // namespace ds_jit::jit
