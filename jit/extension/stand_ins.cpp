#include "jit/extension/stand_ins.h"

#include <algorithm>
#include <initializer_list>
#include <set>
#include <utility>
#include <vector>

#include "base/format.h"
#include "base/text.h"

namespace ds_jit::jit {
namespace {

using Table = std::initializer_list<std::pair<std::string_view, std::string_view>>;

constexpr std::string_view kDeviceHeaders =
    "cooperative_groups cub/ thrust/ cuda/ nv/ mma.h curand_ cuda_pipeline cuda_awbarrier cuda_fp8 "
    "math_constants.h cuComplex.h";

// The beginnings of a header's name, and the headers of ours that it stands for.
constexpr Table kSubjects = {
    {"ATen/cuda/ ATen/native/cuda/ c10/cuda/ THC/ torch/cuda.h", "aten_cuda"},
    {"torch/extension.h torch/torch.h torch/python.h torch/csrc/utils/pybind.h pybind11/ Python.h",
     "aten library module"},
    {"torch/ ATen/ c10/", "aten library"},
    {"cublas", "cublas"},
    {"curand.h", "curand"},
    {"cuda device_ driver_types.h vector_ builtin_types.h sm_", "cuda_runtime"},
    {kDeviceHeaders, "cuda_runtime"},
    {"omp.h", "openmp"},
};

constexpr Table kStandardNames = {
    {"algorithm",
     "all_of any_of binary_search clamp copy copy_n count_if fill fill_n find find_if for_each "
     "lower_bound max_element min_element none_of nth_element partial_sort reverse shuffle sort "
     "stable_sort transform unique upper_bound"},
    {"atomic", "atomic"},
    {"chrono", "chrono"},
    {"complex", "complex"},
    {"deque", "deque"},
    {"functional", "bind function greater less multiplies plus ref"},
    {"iomanip", "setfill setprecision setw"},
    {"iostream", "cerr cout endl ostream"},
    {"iterator", "back_inserter"},
    {"list", "list"},
    {"map", "map multimap"},
    {"memory", "make_shared make_unique shared_ptr unique_ptr"},
    {"mutex", "call_once lock_guard mutex"},
    {"numeric",
     "accumulate exclusive_scan gcd inclusive_scan inner_product iota partial_sum reduce"},
    {"queue", "priority_queue queue"},
    {"random", "default_random_engine mt19937 mt19937_64 random_device"},
    {"set", "multiset set"},
    {"sstream", "istringstream ostringstream stringstream"},
    {"stdexcept", "invalid_argument logic_error out_of_range runtime_error"},
    {"string", "string to_string"},
    {"unordered_map", "unordered_map"},
    {"unordered_set", "unordered_set"},
    {"variant", "variant"},
    {"vector", "vector"},
};

bool starts_with_any(std::string_view name, std::string_view beginnings) {
  return std::ranges::any_of(split(beginnings, " "),
                             [&](const std::string& start) { return name.starts_with(start); });
}

std::vector<std::string_view> users_texts(const Source& source) {
  std::vector<std::string_view> texts{source.text};
  for (const auto& [name, text] : source.headers) {
    if (!name.starts_with("ds_jit/")) texts.emplace_back(text);
  }
  return texts;
}

// It may list too many, such as those in comments, which does no harm.
std::set<std::string> included_names(const Source& source) {
  std::set<std::string> names;
  for (const std::string_view text : users_texts(source)) {
    for (const std::string& line : split(text, "\n")) {
      const std::vector<std::string> parts = split(line, "<>\"");
      if (parts.size() < 2 || !contains(parts[0], "#") || !contains(parts[0], "include")) continue;
      const std::string& name = parts[1];
      const bool is_plain = name.find_first_of("\\:\r\t") == std::string::npos &&
                            !contains(name, "..") && name == join(split(name, "/"), "/");
      if (is_plain && !source.headers.contains(name)) names.insert(name);
    }
  }
  return names;
}

}  // namespace

Files stand_ins_for_host(const Source& source) {
  Files files;
  for (const std::string& name : included_names(source)) {
    if (name == "bits/stdc++.h") files[name] = "";  // See standard_includes_for.
    const auto* subject = std::ranges::find_if(
        kSubjects, [&](const auto& each) { return starts_with_any(name, each.first); });
    if (subject == kSubjects.end()) continue;
    for (const std::string& ours : split(subject->second, " ")) {
      files[name] += format_text("#include <ds_jit/extension/{}.h>\n", ours);
    }
  }
  return files;
}

Files stand_ins_for_device(const Source& source) {
  Files files;
  for (const std::string& name : included_names(source)) {
    if (starts_with_any(name, "float.h limits.h math.h stdint.h features.h")) continue;  // Macros.
    const bool is_for_nvrtc = starts_with_any(name, kDeviceHeaders);
    files[name] = is_for_nvrtc ? format_text("{}<{}>\n", kIncludePragma, name) : "";
    if (name == "ATen/cuda/detail/KernelUtils.h") {
      files[name] = "#include <ds_jit/extension/kernel_loop.h>\n";
    }
  }
  return files;
}

std::string standard_includes_for(const Source& source) {
  std::set<std::string, std::less<>> words;
  for (const std::string_view text : users_texts(source)) {
    const std::vector<std::string> all = split(text, " \t\r\n()[]{}<>,;.*&=!+-/?:\\");
    const bool is_using_std = contains(text, "namespace std");
    for (size_t at = 1; at < all.size(); ++at) {
      if (is_using_std || all[at - 1] == "std") words.insert(all[at]);
    }
  }
  std::string lines;
  for (const auto& [header, names] : kStandardNames) {
    const auto is_used = [&](const std::string& name) { return words.contains(name); };
    if (std::ranges::any_of(split(names, " "), is_used)) {
      lines += format_text("#include <{}>\n", header);
    }
  }
  return lines;
}

}  // namespace ds_jit::jit
