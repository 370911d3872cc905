#include "jit/source.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace ds_jit::jit {
namespace {

constexpr std::string_view kWordLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

bool is_identifier(std::string_view text) {
  return !text.empty() && text.find_first_not_of(kWordLetters) == std::string_view::npos &&
         (text.front() < '0' || text.front() > '9');
}

bool is_one_line(std::string_view text) {
  return std::ranges::none_of(text, [](unsigned char byte) { return byte < ' ' && byte != '\t'; });
}

// Identifiers joined by `::`, each with optional template arguments.
bool is_kernel_name(std::string_view name) {
  int depth = 0;
  for (const char letter : name) {
    const std::string_view punctuation = depth == 0 ? ":<" : ":<>, *-";
    if (kWordLetters.find(letter) == std::string_view::npos &&
        punctuation.find(letter) == std::string_view::npos) {
      return false;
    }
    if (letter == '<') ++depth;
    if (letter == '>') --depth;
  }
  return depth == 0 && !name.empty();
}

void validate_text(std::string_view name, std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    fail<ValueError>("{} contains a NUL character; if it came from a UTF-16 file, save it as UTF-8",
                     name);
  }
}

void validate_header_name(const std::string& name) {
  const auto parts = split(name, "/");
  if (name.empty() || !is_one_line(name) || name != join(parts, "/") ||
      std::ranges::find(parts, "..") != parts.end()) {
    fail<ValueError>("headers: '{}' is not a relative name such as 'util/math.h'", name);
  }
  if (parts.front() == "ds_jit") {
    fail<ValueError>("headers: '{}' is in ds_jit's own folder; choose another name", name);
  }
}

void validate_define(const std::string& name, std::string_view value) {
  if (!is_identifier(name)) fail<ValueError>("defines: '{}' is not a C++ identifier", name);
  if (!is_one_line(value) || trim(value).ends_with('\\') ||
      value.find("/*") != std::string_view::npos) {
    fail<ValueError>(
        "defines: the value of {} must be one line with no comment; put longer text "
        "in a header",
        name);
  }
}

}  // namespace

std::optional<TreeOption> tree_option(std::string_view option) {
  for (const std::string_view flag : {kFolderOption, kLastFolderOption, kSourceFolderOption}) {
    if (option.starts_with(flag) && option.substr(flag.size()).starts_with(kTreeFolder)) {
      return TreeOption{flag, std::string(option.substr(flag.size()))};
    }
  }
  return std::nullopt;
}

std::vector<TreeOption> take_tree_options(std::vector<std::string>& options) {
  std::vector<TreeOption> taken;
  for (const std::string& option : std::exchange(options, {})) {
    if (auto folder = tree_option(option)) {
      taken.push_back(std::move(*folder));
    } else {
      options.push_back(option);
    }
  }
  return taken;
}

void check_size(size_t bytes, size_t max_bytes) {
  if (bytes > max_bytes) {
    fail<ValueError>(
        "the source and headers exceed the limit of {} MiB; split the program, and "
        "pass large tables as tensors",
        max_bytes >> 20);
  }
}

void validate(const Source& source, size_t max_bytes) {
  if (source.name.empty() || !is_one_line(source.name)) {
    fail<ValueError>("name must be one line of text, such as 'saxpy.cu'");
  }
  size_t bytes = source.text.size();
  for (const auto& [name, text] : source.headers) bytes += text.size();
  check_size(bytes, max_bytes);
  validate_text("source", source.text);
  for (const auto& [name, text] : source.headers) {
    validate_header_name(name);
    validate_text(name, text);
  }
  for (const auto& [name, value] : source.defines) validate_define(name, value);
  for (const std::string& option : source.options) {
    if (!option.starts_with('-') || !is_one_line(option)) {
      fail<ValueError>(
          "options: '{}' is not a compiler flag; write each as one string, such as "
          "'--maxrregcount=64'",
          option);
    }
  }
}

void validate_kernel_name(std::string_view name) {
  if (!is_kernel_name(name)) {
    fail<ValueError>("'{}' is not a kernel name such as 'saxpy' or 'ns::scale<float>'", name);
  }
}

}  // namespace ds_jit::jit
