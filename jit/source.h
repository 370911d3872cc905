#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ds_jit::jit {

using Files = std::map<std::string, std::string>;  // Text by name.

// A program as its author gave it.
struct Source {
  std::string name;  // Stands for the file in diagnostics.
  std::string text;
  std::map<std::string, std::string> defines;
  Files headers;
  std::vector<std::string> options;
};

inline constexpr size_t kMaxSourceBytes = size_t{16} << 20;

// Makes spans check their bounds.
inline constexpr std::string_view kDebugOption = "-DDS_JIT_DETAIL_DEBUG";

// These throw ValueError for text that would not stay in its place in the generated source.
void validate(const Source& source);
void validate_kernel_name(std::string_view name);

}  // namespace ds_jit::jit
