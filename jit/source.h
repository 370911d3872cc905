// Holds a program's source text, headers, defines and options, and validates them.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ds_jit::jit {

using Files = std::map<std::string, std::string>;  // Text by name.

// A program as its author gave it.
struct Source {
  std::string name;  // The file name that diagnostics show.
  std::string text;
  std::map<std::string, std::string> defines;
  Files headers;
  std::vector<std::string> options;
  bool has_all_headers = false;  // If true, provided_headers() are not added to `headers`.
};

// The first of these that a program's headers have is included before its own text.
inline constexpr const char* kProgramHeader = "ds_jit/detail/program.h";
inline constexpr const char* kEntryHeader = "ds_jit/detail/entry.h";
inline constexpr const char* kSignatureHeader = "ds_jit/detail/signature.h";

inline constexpr size_t kMaxSourceBytes = size_t{16} << 20;

// Makes spans check their bounds.
inline constexpr std::string_view kDebugOption = "-DDS_JIT_DETAIL_DEBUG";

// These throw ValueError for invalid input, such as text that would break out of its place in the
// generated source.
void validate(const Source& source);
void validate_kernel_name(std::string_view name);

}  // namespace ds_jit::jit
