#include "jit/ptx.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/text.h"

namespace ds_jit::jit::ptx {
namespace {

constexpr std::string_view kSeparators = " \t,:|+!@(){}[]";

Names registers_in(std::string_view text) {
  Names registers;
  for (const std::string& word : split(text, kSeparators)) {
    if (word.starts_with('%')) registers.insert(word.substr(0, word.find('.')));
  }
  return registers;
}

Instruction read_instruction(std::string_view text) {
  const auto take_word = [&] {
    text.remove_prefix(std::min(text.find_first_not_of(" \t{}"), text.size()));
    const std::string_view word = text.substr(0, text.find_first_of(" \t"));
    text = trim(text.substr(word.size()));
    return word;
  };
  const std::vector<std::string> names = split(text, kSeparators);
  Instruction read{.names = {names.begin(), names.end()}};
  std::string_view opcode = take_word();
  read.is_conditional = opcode.starts_with('@');
  if (read.is_conditional) read.reads = registers_in(std::exchange(opcode, take_word()));
  read.opcode = split(opcode, ".:");
  if (opcode.starts_with('.')) return read;  // A declaration.
  read.has_address = contains(text, "[");
  const size_t result_end =
      text.starts_with('[') ? 0 : text.find(text.starts_with('{') ? '}' : ',');
  if (result_end != std::string_view::npos) {
    read.writes = registers_in(text.substr(0, result_end));
    text.remove_prefix(result_end);
  }
  read.reads.merge(registers_in(text));
  return read;
}

void link(Function& blocks, const std::map<std::string, size_t>& labels) {
  for (size_t at = 0; at < blocks.size(); ++at) {
    bool falls_through = at + 1 < blocks.size();
    for (const Instruction& each : blocks[at].instructions) {
      for (const std::string& name : each.names) {
        if (!labels.contains(name)) continue;
        blocks[at].successors.insert(labels.at(name));
        falls_through &= each.is_conditional || !each.is("bra");
      }
      falls_through &=
          each.is_conditional || !(each.is("ret") || each.is("exit") || each.is("trap"));
    }
    if (falls_through) blocks[at].successors.insert(at + 1);
  }
}

void find_live_registers(Function& blocks) {
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (Block& block : std::views::reverse(blocks)) {
      Names live;
      for (const size_t next : block.successors) live.merge(Names(blocks[next].live));
      for (const Instruction& each : std::views::reverse(block.instructions)) {
        for (const std::string& written : each.writes) {
          if (!each.is_conditional) live.erase(written);
        }
        live.merge(Names(each.reads));
      }
      has_grown |= std::exchange(block.live, live).size() < live.size();
    }
  }
}

Function read_function(const std::vector<std::string>& lines) {
  Function blocks(1);
  std::map<std::string, size_t> labels;
  for (const std::string& line : lines) {
    if (line.ends_with(':')) {
      labels[line.substr(0, line.size() - 1)] = blocks.size();
      blocks.emplace_back();
      continue;
    }
    for (const std::string& statement : split(line, ";")) {
      Instruction added = read_instruction(statement);
      if (added.opcode.empty()) continue;
      const bool ends_block = added.is("bra");
      blocks.back().instructions.push_back(std::move(added));
      if (ends_block) blocks.emplace_back();
    }
  }
  link(blocks, labels);
  find_live_registers(blocks);
  return blocks;
}

}  // namespace

bool Instruction::is(std::string_view word) const { return std::ranges::count(opcode, word) > 0; }

std::map<std::string, Function> read_functions(std::string_view ptx, std::string_view kernel) {
  std::map<std::string, std::vector<std::string>> bodies;
  std::string name;
  bool is_in_body = false;
  for (const std::string& whole : split(ptx, "\r\n")) {
    const size_t mark = whole.find("//!");
    const std::string line(mark != std::string::npos ? whole.substr(mark + 3)
                                                     : trim(whole.substr(0, whole.find("//"))));
    if (line.starts_with('.') && (contains(line, ".func ") || contains(line, ".entry "))) {
      name = split(line, " \t()").back();
      if (contains(line, ".entry ") && name != kernel) {
        name.clear();
      } else {
        bodies[name].clear();
      }
      is_in_body = false;
    } else if (is_in_body) {
      bodies[name].push_back(line);
    } else {
      is_in_body = !name.empty() && line == "{";
    }
  }
  std::map<std::string, Function> functions;
  for (const auto& [each, lines] : bodies) functions[each] = read_function(lines);
  return functions;
}

}  // namespace ds_jit::jit::ptx
