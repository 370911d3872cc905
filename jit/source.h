// Holds a program's source text, headers, defines and options, and validates them.
#pragma once

#include <map>
#include <optional>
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

// The headers that came from disk are in folders below this one, which these options name. The last
// says where the source itself lies. See header_tree.h.
inline constexpr std::string_view kTreeFolder = "included/";
inline constexpr std::string_view kFolderOption = "-I";
inline constexpr std::string_view kLastFolderOption = "-idirafter";
inline constexpr std::string_view kSourceFolderOption = "-source-folder=";

// For a source without one. It is empty, since a name in quotes is first looked for there.
inline constexpr const char* kMainFolder = "ds_jit/main";

struct TreeOption {
  std::string_view flag;
  std::string folder;
};
std::optional<TreeOption> tree_option(std::string_view option);
std::vector<TreeOption> take_tree_options(std::vector<std::string>& options);

// Makes spans check their bounds.
inline constexpr std::string_view kDebugOption = "-DDS_JIT_DETAIL_DEBUG";

// These throw ValueError for invalid input, such as text that would break out of its place in the
// generated source.
void validate(const Source& source, size_t max_bytes = kMaxSourceBytes);
void check_size(size_t bytes, size_t max_bytes);
void validate_kernel_name(std::string_view name);

}  // namespace ds_jit::jit
