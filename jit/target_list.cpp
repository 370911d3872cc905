#include "jit/target_list.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/text.h"

namespace ds_jit::jit {
namespace {

using Aliases = std::map<std::string, std::string, std::less<>>;

constexpr std::string_view kWithPtx = "+ptx";

// In lower case, with each alias replaced by what it stands for.
std::vector<std::string> words_of(std::string_view text, const Aliases& aliases) {
  std::vector<std::string> words;
  for (const std::string& word : split(lowercase(text), ",; \t\r\n\"'[]")) {
    auto alias = aliases.find(word);
    // torch replaces the name within a word, so it takes "Kepler+Tesla+PTX".
    if (alias == aliases.end() && word.ends_with(kWithPtx)) {
      alias = aliases.find(word.substr(0, word.size() - kWithPtx.size()));
    }
    const bool adds_ptx =
        alias != aliases.end() && word.ends_with(kWithPtx) && !alias->second.ends_with(kWithPtx);
    for (std::string& each : split(alias == aliases.end() ? word : alias->second, " ")) {
      words.push_back(adds_ptx ? each.append(kWithPtx) : each);
    }
  }
  return words;
}

void add_once(std::vector<Target>& targets, const Target& target) {
  if (std::ranges::count(targets, target) == 0) targets.push_back(target);
}

std::optional<Target> gpu_target(std::string word) {
  const bool is_ptx = word.starts_with("compute");
  for (const std::string_view prefix : {"compute", "sm", "_"}) {
    if (word.starts_with(prefix)) word.erase(0, prefix.size());
  }
  const size_t digits = std::min(word.find_first_not_of("0123456789."), word.size());
  if (digits >= 2 && word[digits - 2] == '.') word.erase(digits - 2, 1);

  const auto target = Target::from_name((is_ptx ? "compute_" : "sm_") + word);
  if (!target) return std::nullopt;
  const int first_with_suffix = target->suffix == 'a' ? 90 : 100;
  return target->suffix == 0 || target->level >= first_with_suffix ? target : std::nullopt;
}

}  // namespace

std::vector<Target> parse_gpu_targets(std::string_view text) {
  // The names that torch.utils.cpp_extension takes in TORCH_CUDA_ARCH_LIST.
  const Aliases generations{
      {"kepler", "3.5+ptx"},
      {"kepler+tesla", "3.7"},
      {"maxwell", "5.0 5.2+ptx"},
      {"maxwell+tegra", "5.3"},
      {"pascal", "6.0 6.1+ptx"},
      {"volta", "7.0+ptx"},
      {"volta+tegra", "7.2"},
      {"turing", "7.5+ptx"},
      {"ampere", "8.0 8.6+ptx"},
      {"ampere+tegra", "8.7"},
      {"ada", "8.9+ptx"},
      {"hopper", "9.0+ptx"},
      // Their cubins also serve torch's 10.3 and 12.1, which NVRTC 12.8 lacks.
      {"blackwell", "10.0 12.0+ptx"},
      {"blackwell+tegra", "11.0"},
      {"rubin", "10.7+ptx"},
      {"none", ""}};
  std::vector<Target> targets;
  for (const std::string& word : words_of(text, generations)) {
    const bool with_ptx = word.ends_with(kWithPtx);
    auto target = gpu_target(word.substr(0, word.size() - (with_ptx ? kWithPtx.size() : 0)));
    if (!target) {
      fail<ValueError>(
          "'{}' is not a GPU architecture; write 8.0, 80, sm_80, 9.0a, 8.6+PTX or compute_80, or "
          "one of {}",
          word, join(generations, ", ", &Aliases::value_type::first));
    }
    add_once(targets, *target);
    if (with_ptx) add_once(targets, {Target::Kind::kPtx, target->level, target->suffix});
  }
  return targets;
}

std::vector<Target> parse_cpu_targets(std::string_view text) {
  const Aliases aliases{{"all", "v1 v2 v3 v4"},
                        {"avx2", "v3"},
                        {"avx512", "v4"},
                        {"avx-512", "v4"},
                        {"native", Machine::this_cpu().target.name()},
                        {"none", ""}};
  std::vector<Target> targets;
  for (std::string word : words_of(text, aliases)) {
    std::ranges::replace(word, '_', '-');
    const auto target = Target::from_name(word.starts_with('v') ? "x86-64-" + word : word);
    if (!target || target->backend() != Backend::kCpu) {
      fail<ValueError>(
          "'{}' is not a CPU level; choose from x86-64, x86-64-v2, x86-64-v3 (AVX2), x86-64-v4 "
          "(AVX-512), native, all, none",
          word);
    }
    add_once(targets, *target);
  }
  return targets;
}

}  // namespace ds_jit::jit
