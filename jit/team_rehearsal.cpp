#include "jit/team_rehearsal.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "jit/options.h"

namespace ds_jit::jit {
namespace {

// Higher levels also carry values round a loop that only spare it a load.
constexpr std::string_view kRehearsalFlags =
    "-emit-llvm -triple x86_64-unknown-linux-gnu -O1 -w -mllvm -inline-threshold=1000000 "
    "-fgnuc-version=4.2.1 -DDS_JIT_DETAIL_REHEARSAL";

constexpr std::string_view kWritesOutside =
    "writes to memory or prints outside the team's loops; do that in team.for_each(1, ...)";
constexpr std::string_view kChangesLocal =
    "changes a local variable from inside one of the team's loops; use team.sum, team.max or "
    "team.min, or a tensor";

using Words = std::vector<std::string>;

struct Instruction {
  std::string result;
  Words words;

  [[nodiscard]] bool has(std::string_view word) const { return std::ranges::count(words, word); }
  [[nodiscard]] std::string callee() const {
    const auto found = std::ranges::find_if(words, [](auto& word) { return word[0] == '@'; });
    return has("call") && found != words.end() ? *found : "";
  }
  // The operands that are called "ptr", each of which may follow attributes.
  [[nodiscard]] Words pointers() const {
    Words found;
    bool is_due = false;
    for (const std::string& word : words) {
      is_due |= word == "ptr";
      const bool is_name = word[0] == '%' || word[0] == '@';
      if (is_name && std::exchange(is_due, false)) found.push_back(word);
    }
    return found;
  }
};

struct Block {
  std::vector<Instruction> instructions;
  bool is_in_loop = false;

  [[nodiscard]] bool calls(std::string_view name) const {
    return std::ranges::count(instructions, name, &Instruction::callee) > 0;
  }
};

// What a pointer may point to.
using Memory = unsigned;
constexpr Memory kShared = 1, kKernelsLocal = 2, kLoopsLocal = 4;

class Rehearsal {
 public:
  explicit Rehearsal(std::string_view ir) {
    read(ir);
    for (auto& [label, block] : blocks_) {
      if (block.calls("@ds_jit_next_position")) mark_loop_from(block);
    }
    trace_pointers();
  }

  [[nodiscard]] std::optional<std::string_view> obstacle() const {
    for (const auto& [label, block] : blocks_) {
      for (const Instruction& each : block.instructions) {
        const bool is_carried = each.has("phi") && block.calls("@ds_jit_next_position");
        const bool is_lost_sight_of = each.has("store") && each.pointers().size() == 2 &&
                                      (memory_of(each.pointers()[0]) & kKernelsLocal) != 0;
        if (is_carried || is_lost_sight_of) return kChangesLocal;
        const Memory written = written_by(each);
        if (block.is_in_loop && (written & kKernelsLocal) != 0) return kChangesLocal;
        if (!block.is_in_loop && (written & kShared) != 0) return kWritesOutside;
      }
    }
    return std::nullopt;
  }

 private:
  void read(std::string_view ir) {
    Block* block = nullptr;
    for (const std::string& line : split(ir, "\r\n")) {
      Words words = split(line.substr(0, line.find(';')), " ,()[]:");
      if (words.empty()) continue;
      if (words[0] == "declare") {
        declared_.insert(words.begin(), words.end());
      } else if (words[0] == "define" || words[0] == "}") {
        block = contains(line, format_text("@{}(", kEntryName)) ? &blocks_[""] : nullptr;
      } else if (block != nullptr && line[0] != ' ') {
        block = &blocks_["%" + words[0]];
      } else if (block != nullptr) {
        Instruction& added = block->instructions.emplace_back("", std::move(words));
        if (!added.has("=")) continue;
        added.result = added.words[0];
        added.words.erase(added.words.begin(), added.words.begin() + 2);
      }
    }
  }

  void mark_loop_from(Block& block) {
    if (block.is_in_loop || block.calls("@ds_jit_loop_ends")) return;
    block.is_in_loop = true;
    for (const Instruction& each : block.instructions) {
      for (size_t at = 1; at < each.words.size(); ++at) {
        if (each.words[at - 1] == "label") mark_loop_from(blocks_.at(each.words[at]));
      }
    }
  }

  void trace_pointers() {
    std::vector<const Instruction*> derived;
    for (const auto& [label, block] : blocks_) {
      for (const Instruction& each : block.instructions) {
        if (each.has("alloca")) memory_.try_emplace(each.result, kKernelsLocal);
        if (block.is_in_loop && each.callee().starts_with("@llvm.lifetime.start")) {
          memory_[each.pointers().at(0)] = kLoopsLocal;
        }
        if (each.has("ptr") && !each.result.empty() && !each.has("load") && !each.has("call") &&
            (each.has("getelementptr") || each.has("phi") || each.has("select"))) {
          memory_[each.result] = 0;
          derived.push_back(&each);
        }
      }
    }
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (const Instruction* each : derived) {
        Memory& memory = memory_[each->result];
        for (const std::string& source : sources_of(*each)) {
          has_grown |= (memory_of(source) & ~memory) != 0;
          memory |= memory_of(source);
        }
      }
    }
  }

  // A phi names its type once, and then pairs each value with a label.
  [[nodiscard]] Words sources_of(const Instruction& derived) const {
    if (!derived.has("phi")) return derived.pointers();
    Words values = derived.words;
    std::erase_if(values, [&](const std::string& word) {
      return (word[0] != '%' && word[0] != '@') || blocks_.contains(word);
    });
    return values;
  }

  [[nodiscard]] Memory memory_of(const std::string& pointer) const {
    const auto found = memory_.find(pointer);
    return found == memory_.end() ? kShared : found->second;
  }

  [[nodiscard]] Memory written_by(const Instruction& each) const {
    const Words pointers = each.pointers();
    const std::string callee = each.callee();
    if (each.has("store")) return pointers.empty() ? kShared : memory_of(pointers.back());
    if (each.has("atomicrmw") || each.has("cmpxchg") || callee.starts_with("@llvm.mem")) {
      return pointers.empty() ? kShared : memory_of(pointers.front());
    }
    if (!each.has("call") || callee.starts_with("@llvm.lifetime")) return 0;
    // A function that the program does not define has no effect but through its pointers.
    Memory written = declared_.contains(callee) ? 0 : kShared;
    for (const std::string& pointer : pointers) written |= memory_of(pointer);
    return written;
  }

  std::map<std::string, Block> blocks_;
  std::map<std::string, Memory> memory_;
  std::set<std::string> declared_;
};

// The author's other options are NVRTC's, and change nothing that the source can see.
std::vector<std::string> options_for_clang(const Source& source) {
  const std::vector<std::string> given = with_one_standard(source.options);
  std::vector<std::string> options = split(kRehearsalFlags, " ");
  std::ranges::move(preprocessor_options(given), std::back_inserter(options));
  std::ranges::copy_if(given, std::back_inserter(options),
                       [](const std::string& each) { return each.starts_with("-std="); });
  std::erase(options, kDebugOption);  // Its checks write, and may do so anywhere.
  return options;
}

}  // namespace

std::optional<std::string_view> obstacle_to_a_team_of_threads(const Job& job, const Clang& clang) {
  const Job on_cpu = job.remade_for(Backend::kCpu);
  const auto result =
      clang.run(options_for_clang(on_cpu.source), on_cpu.source.headers, on_cpu.translation_unit());
  using End = platform::ProcessResult::End;
  if (result.end == End::kFailed) return std::nullopt;
  if (result.end != End::kSucceeded) fail<CompileError>("{}: {}", job.kernel, result.errors);
  return Rehearsal(result.output).obstacle();
}

}  // namespace ds_jit::jit
