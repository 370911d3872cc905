#include "jit/team_rehearsal.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "jit/ptx.h"

namespace ds_jit::jit {
namespace {

using ptx::Block;
using ptx::Instruction;
using ptx::Names;

constexpr std::string_view kWritesOutside =
    "writes to memory or prints outside the team's loops; do that in team.for_each(1, ...)";
constexpr std::string_view kChangesLocal =
    "changes a local variable from inside one of the team's loops; use team.sum, team.max or "
    "team.min, or a tensor";

bool is_any_of(const Instruction& each, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return each.is(word); });
}

bool intersect(const Names& some, const Names& others) {
  return std::ranges::any_of(some, [&](const std::string& name) { return others.contains(name); });
}

bool has_mark(const Block& block, std::string_view mark) {
  return std::ranges::any_of(block.instructions, [&](auto& each) { return each.is(mark); });
}

template <class Test>
bool any_instruction(const ptx::Function& function, Test test) {
  return std::ranges::any_of(
      function, [&](const Block& block) { return std::ranges::any_of(block.instructions, test); });
}

bool stores(const Instruction& each) {
  return each.has_address &&
         !is_any_of(each, {"ld", "ldu", "ldmatrix", "prefetch", "suld", "tex", "tld4"});
}

bool names_threads(const Instruction& each) {
  return intersect(each.reads, {"%tid", "%ntid", "%laneid", "%warpid"}) ||
         is_any_of(each, {"shfl", "vote", "match", "redux", "activemask", "mma", "wmma"});
}

class MarkedKernel {
 public:
  explicit MarkedKernel(const Binary& ptx)
      : functions_(ptx::read_functions(ptx.bytes, ptx.symbol)), kernel_(functions_.at(ptx.symbol)) {
    for (size_t round = 0; round < functions_.size(); ++round) {
      for (const auto& [name, function] : functions_) {
        const bool is_unknown = function.front().instructions.empty() && name != "__assertfail";
        const auto writes = [&](const Instruction& each) { return writes_shared(each); };
        if (is_unknown || any_instruction(function, writes)) writers_.insert(name);
      }
    }
    // The address of a local variable starts as a sum with %SP, which is often left unused.
    Names addresses;
    for (const Block& block : kernel_) {
      for (const Instruction& each : block.instructions) {
        if (!each.reads.contains("%SP")) continue;
        addresses.merge(each.is("add") ? Names(each.writes) : Names{"%SP"});
      }
    }
    has_pointers_to_locals_ =
        any_instruction(kernel_, [&](auto& each) { return intersect(each.reads, addresses); });
  }

  [[nodiscard]] bool counts_on_its_threads() const {
    return std::ranges::any_of(
        functions_, [](auto& named) { return any_instruction(named.second, names_threads); });
  }

  [[nodiscard]] std::optional<std::string_view> obstacle() const {
    std::set<size_t> in_loops;
    for (size_t head = 0; head < kernel_.size(); ++head) {
      if (!has_mark(kernel_[head], "next_position")) continue;
      std::set<size_t> loop;
      gather_loop(head, loop);
      if (changes_a_register(head, loop) || changes_local_memory(loop)) return kChangesLocal;
      in_loops.merge(loop);
    }
    const auto writes = [&](const Instruction& each) { return writes_shared(each); };
    if (any_instruction(blocks(in_loops, false), writes)) return kWritesOutside;
    return std::nullopt;
  }

 private:
  void gather_loop(size_t at, std::set<size_t>& loop) const {
    if (has_mark(kernel_[at], "loop_ends") || !loop.insert(at).second) return;
    for (const size_t next : kernel_[at].successors) gather_loop(next, loop);
  }

  [[nodiscard]] ptx::Function blocks(const std::set<size_t>& loop, bool inside) const {
    ptx::Function chosen;
    for (size_t at = 0; at < kernel_.size(); ++at) {
      if (loop.contains(at) == inside) chosen.push_back(kernel_[at]);
    }
    return chosen;
  }

  // The code after the loop is reached from its head, so what that code reads is live there too.
  [[nodiscard]] bool changes_a_register(size_t head, const std::set<size_t>& loop) const {
    return any_instruction(blocks(loop, true),
                           [&](auto& each) { return intersect(each.writes, kernel_[head].live); });
  }

  // PTX does not say where one local array ends, so they count as one.
  [[nodiscard]] bool changes_local_memory(const std::set<size_t>& loop) const {
    const auto uses = [&](const Instruction& each) {
      const bool is_anywhere =
          calls(each) ||
          (each.has_address && !is_any_of(each, {"global", "shared", "param", "const"}));
      return is_anywhere && (each.is("local") || has_pointers_to_locals_);
    };
    const auto changes = [&](auto& each) { return uses(each) && (calls(each) || stores(each)); };
    return any_instruction(blocks(loop, true), changes) &&
           any_instruction(blocks(loop, false), uses);
  }

  [[nodiscard]] bool calls(const Instruction& each) const {
    return each.names.contains(".callprototype") ||
           std::ranges::any_of(each.names, [&](auto& name) { return functions_.contains(name); });
  }

  [[nodiscard]] bool writes_shared(const Instruction& each) const {
    return (stores(each) && !is_any_of(each, {"local", "param"})) || each.is("prints") ||
           each.names.contains(".callprototype") || intersect(each.names, writers_);
  }

  std::map<std::string, ptx::Function> functions_;
  const ptx::Function& kernel_;
  Names writers_;
  bool has_pointers_to_locals_ = false;
};

}  // namespace

// Bounds checks write, and may do so anywhere. Unoptimised code keeps every variable in memory,
// and an exact sine keeps an array there.
Job Rehearsal::job_for(Job job) {
  constexpr std::array<std::string_view, 5> kDropped{kDebugOption, "-G", "--device-debug",
                                                     "-use_fast_math", "--use_fast_math"};
  std::vector<std::string>& options = job.source.options;
  std::erase_if(options, [&](auto& option) { return std::ranges::count(kDropped, option) > 0; });
  options.insert(options.end(), {"--use_fast_math", "-DDS_JIT_DETAIL_REHEARSAL"});
  return job;
}

Rehearsal Rehearsal::of(const Binary& ptx) {
  const MarkedKernel kernel(ptx);
  return {.obstacle = kernel.obstacle(), .counts_on_its_threads = kernel.counts_on_its_threads()};
}

}  // namespace ds_jit::jit
