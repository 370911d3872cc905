#include "extension/compile/device_index.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/format.h"
#include "base/text.h"

namespace ds_jit::extension {
namespace {

constexpr int kSharedMemory = 3;

// The back end, libdevice or the driver defines these.
bool is_provided(std::string_view name) {
  constexpr std::array kNames{"vprintf", "printf", "malloc", "free", "__assertfail"};
  return name.starts_with("llvm.") || name.starts_with("__nv") ||
         std::ranges::count(kNames, name) > 0;
}

// Takes the name after an @ from the start of the text.
std::string_view take_name(std::string_view& text) {
  const bool is_quoted = text.starts_with('"');
  text.remove_prefix(is_quoted ? 1 : 0);
  const std::string_view name = text.substr(0, text.find_first_of(is_quoted ? "\"" : " ,()[]{}"));
  text.remove_prefix(std::min(name.size() + (is_quoted ? 1 : 0), text.size()));
  return name;
}

// A line of the form `call type %register(arguments)`.
bool is_indirect_call(std::string_view line) {
  if (!contains(line, " call ")) return false;
  for (size_t at = line.find(" call "); (at = line.find('%', at + 1)) != std::string_view::npos;) {
    std::string_view rest = line.substr(at + 1);
    take_name(rest);
    if (rest.starts_with('(') && !contains(line.substr(0, at), " asm ")) return true;
  }
  return false;
}

// Calls `visit` with the text before and after each use of a register, within that use's line.
template <class Visit>
bool all_uses(std::string_view body, std::string_view name, const Visit& visit) {
  for (size_t at = 0; (at = body.find(name, at + 1)) != std::string_view::npos;) {
    const size_t start = body.rfind('\n', at) + 1, end = at + name.size();
    const std::string_view before = trim(body.substr(start, at - start));
    const std::string_view after = body.substr(end, body.find('\n', end) - end);
    const bool is_a_use = !before.empty() && after.find_first_of("0123456789") != 0;
    if (is_a_use && !visit(before, after)) return false;
  }
  return true;
}

// Before it is optimised, a function keeps each parameter on its stack, and loads it for each use.
bool only_calls_parameter(std::string_view body, size_t position) {
  const std::string parameter = format_text("%{}", position);
  const std::string store = format_text("store ptr {}, ptr", parameter);
  const auto is_call = [](auto /*before*/, std::string_view after) {
    return after.starts_with('(');
  };
  const auto is_harmless = [&](std::string_view before, auto /*after*/) {
    return before == store || (before.ends_with(" = load ptr, ptr") &&
                               all_uses(body, before.substr(0, before.find(' ')), is_call));
  };
  return all_uses(body, parameter, [&](std::string_view before, std::string_view after) {
    after.remove_prefix(std::min(after.find('%'), after.size()));
    return before == "store ptr" && after.starts_with('%') &&
           all_uses(body, after.substr(0, after.find(',')), is_harmless);
  });
}

// Who names whom, among the functions and variables of a module.
class Graph {
 public:
  explicit Graph(std::string_view ir) {
    std::string_view function, rest;  // The one that the line is in, and the IR from its body on.
    for (const auto part : std::views::split(ir, '\n')) {
      const std::string_view line(part.begin(), part.end());
      if (line.starts_with('@')) {
        read_variable(line.substr(1));
      } else if (line.starts_with("define ") || line.starts_with("declare ")) {
        function = read_function(line);
        rest = ir.substr(line.data() + line.size() - ir.data());
      } else if (line.starts_with("  ")) {
        if (is_indirect_call(line)) indirect_callers_[function] = rest.substr(0, rest.find("\n}"));
        read_uses(function, line);
      }
    }
    std::erase_if(addresses_, [&](const Address& each) { return !functions_.contains(each.of); });
    if (std::ranges::all_of(addresses_,
                            [&](const Address& each) { return is_only_called(each); })) {
      return;  // No kernel can hand a function to another. CuTe passes its instructions this way.
    }
    for (const Address& each : addresses_) states_.push_back(each.user);
    for (const auto& [caller, body] : indirect_callers_) states_.push_back(caller);
  }

  [[nodiscard]] DeviceIndex index() const {
    DeviceIndex index{.variables = variables_};
    const Names sharing = all_that_reach(states_);
    const Names doubtful = all_that_reach(undefined_);
    for (const std::string_view kernel : kernels_) {
      (sharing.contains(kernel) ? index.sharing_kernels : index.lone_kernels).emplace(kernel);
      if (doubtful.contains(kernel)) index.doubtful_kernels.emplace(kernel);
    }
    return index;
  }

 private:
  using Names = std::unordered_set<std::string_view>;

  struct Address {
    std::string_view user, of;
    std::string_view before;  // In its line.
  };

  // Whether it is an argument of a function that does nothing with it but call it.
  [[nodiscard]] bool is_only_called(const Address& address) const {
    std::string_view call = address.before;
    if (!contains(call, " call ") || !contains(call, " @")) return false;
    call.remove_prefix(call.find(" @") + 2);
    const auto callee = indirect_callers_.find(take_name(call));
    if (callee == indirect_callers_.end()) return false;
    size_t position = 0;
    int depth = 0;
    for (const char each : call) {
      depth += each == '(' ? 1 : each == ')' ? -1 : 0;
      position += each == ',' && depth == 1 ? 1 : 0;
    }
    return depth == 1 && only_calls_parameter(callee->second, position);
  }

  // name = [linkage] [addrspace(N)] [externally_initialized] global|constant type value
  void read_variable(std::string_view line) {
    const std::string_view name = take_name(line);
    if (name.starts_with("llvm.")) return;
    const size_t constant = line.find(" constant ");
    const size_t kind = std::min(line.find(" global "), constant);
    const std::string_view marks = line.substr(0, kind);
    const size_t space_at = marks.find("addrspace(");
    const int space =
        space_at == std::string_view::npos ? 0 : marks[marks.find('(', space_at) + 1] - '0';
    read_uses(name, line);
    if (space == kSharedMemory || kind == std::string_view::npos) return;
    if (marks.starts_with(" = external ") || marks == " = external")
      return undefined_.push_back(name);

    const bool is_for_host = contains(marks, "externally_initialized");
    if (is_for_host && !contains(marks, " internal")) variables_.emplace(name, space);
    if (is_for_host || kind != constant) states_.push_back(name);
  }

  std::string_view read_function(std::string_view line) {
    std::string_view rest = line.substr(line.find('@') + 1);
    const std::string_view name = take_name(rest);
    functions_.insert(name);
    if (line.starts_with("declare ")) {
      if (!is_provided(name)) undefined_.push_back(name);
    } else if (contains(line, " ptx_kernel ")) {
      kernels_.push_back(name);
    }
    return name;
  }

  void read_uses(std::string_view user, std::string_view line) {
    std::string_view text = line;
    for (size_t at = 0; (at = text.find_first_of("@\"")) != std::string_view::npos;) {
      if (text[at] == '"') {  // Text, or assembly, in which an @ names nothing.
        take_name(text = text.substr(at));
        continue;
      }
      const std::string_view before = line.substr(0, line.size() - text.size() + at);
      const std::string_view name = take_name(text = text.substr(at + 1));
      users_[name].push_back(user);
      if (!text.starts_with('(')) addresses_.push_back({user, name, before});
    }
  }

  [[nodiscard]] Names all_that_reach(std::vector<std::string_view> pending) const {
    Names reached;
    while (!pending.empty()) {
      const std::string_view name = pending.back();
      pending.pop_back();
      const auto users = users_.find(name);
      if (!reached.insert(name).second || users == users_.end()) continue;
      pending.insert(pending.end(), users->second.begin(), users->second.end());
    }
    return reached;
  }

  std::unordered_map<std::string_view, std::vector<std::string_view>> users_;
  std::vector<Address> addresses_;
  std::unordered_map<std::string_view, std::string_view> indirect_callers_;  // With their bodies.
  Names functions_;
  std::vector<std::string_view> kernels_;
  std::vector<std::string_view> states_;
  std::vector<std::string_view> undefined_;
  std::map<std::string, int> variables_;
};

}  // namespace

DeviceIndex DeviceIndex::of(std::string_view ir) { return Graph(ir).index(); }

std::string DeviceIndex::text() const {
  std::string text;
  for (const std::string& name : lone_kernels) text += format_text("lone {}\n", name);
  for (const std::string& name : sharing_kernels) text += format_text("sharing {}\n", name);
  for (const auto& [name, space] : variables) text += format_text("{} {}\n", space, name);
  return text;
}

DeviceIndex DeviceIndex::parse(std::string_view text) {
  DeviceIndex index;
  for (const std::string& line : split(text, "\n")) {
    const std::string kind = line.substr(0, line.find(' '));
    std::string name = line.substr(kind.size() + 1);
    if (const auto space = parse_number<int>(kind)) {
      index.variables.emplace(std::move(name), *space);
    } else {
      (kind == "lone" ? index.lone_kernels : index.sharing_kernels).insert(std::move(name));
    }
  }
  return index;
}

std::string without_lists_of_used(std::string ir) {
  for (const char* start : {"\n@llvm.used = ", "\n@llvm.compiler.used = "}) {
    const size_t at = ir.find(start);
    if (at != std::string::npos) ir.erase(at, ir.find('\n', at + 1) - at);
  }
  return ir;
}

}  // namespace ds_jit::extension
