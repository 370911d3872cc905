#include "runtime/loader/settings.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "platform/environment.h"
#include "platform/files.h"

namespace ds_jit::runtime {
namespace {

namespace fs = std::filesystem;

using platform::setting;

// Env files and Windows' `set` keep a leading tilde, which a shell would have expanded.
fs::path as_path(std::string_view text) { return platform::expand_tilde(unquoted(text)); }

// A cache is executable code, so a directory that the user did not name must be theirs alone.
std::string why_not_private(const fs::path& directory) {
  if (!directory.is_absolute()) return "this user has no home directory";
  const auto info = platform::file_info(directory);
  if (!info) return "";
  constexpr auto kOthersWrite = fs::perms::group_write | fs::perms::others_write;
  if (!info->owned_by_user) return format_text("{} belongs to another user", to_utf8(directory));
  if ((info->permissions & kOthersWrite) != fs::perms::none) {
    return format_text("other users can write to {}", to_utf8(directory));
  }
  return "";
}

bool read_may_compile() {
  const std::string mode = setting("DS_JIT_COMPILE");
  if (lowercase(mode) == "never") return false;
  if (mode.empty() || lowercase(mode) == "auto") return true;
  fail<ValueError>("DS_JIT_COMPILE={} is not understood; use 'never' or 'auto'", mode);
}

}  // namespace

Settings Settings::read() {
  Settings settings{.may_compile = read_may_compile()};
  if (const std::string size = setting("DS_JIT_CACHE_MAX_SIZE"); !size.empty()) {
    settings.layers.limits.bytes = parse_size(size, "DS_JIT_CACHE_MAX_SIZE");
  }
  for (const auto& layer : split(setting("DS_JIT_CACHE_PATH"), platform::kPathListSeparator)) {
    if (!trim(layer).empty()) settings.layers.read_only.push_back(as_path(layer));
  }

  if (const std::string named = setting("DS_JIT_CACHE_DIR"); !named.empty()) {
    settings.layers.writable = cache::Directory(as_path(named));
  } else {
    const fs::path directory = platform::user_cache_directory() / "ds_jit";
    settings.why_not_writable = why_not_private(directory);
    if (settings.why_not_writable.empty()) {
      settings.layers.writable = cache::Directory(directory, cache::Directory::Access::kPrivate);
    }
  }
  return settings;
}

std::uint64_t parse_size(std::string_view text, std::string_view what) {
  const std::string size = lowercase(trim(text));
  const size_t digits = std::min(size.find_first_not_of("0123456789."), size.size());
  const auto number = parse_number<double>(size.substr(0, digits));
  const std::string_view unit = trim(std::string_view(size).substr(digits));

  const size_t prefix = unit.empty() ? std::string::npos : std::string_view("kmgt").find(unit[0]);
  const bool has_prefix = prefix != std::string::npos;
  const std::string_view rest = unit.substr(has_prefix ? 1 : 0);
  const bool unit_known =
      rest.empty() || rest == "b" || (has_prefix && (rest == "i" || rest == "ib"));
  if (!number || !unit_known) {
    fail<ValueError>(
        "{}: '{}' is not a size; give bytes, or a number with K, M, G or T, such as 500M", what,
        text);
  }
  const double bytes = std::ldexp(*number, has_prefix ? 10 * static_cast<int>(prefix + 1) : 0);
  return static_cast<std::uint64_t>(std::min(bytes, 0x1p62));
}

std::vector<fs::path> nvrtc_libraries(const Installation& installation) {
  const std::string named = setting("DS_JIT_NVRTC");
  return named.empty() ? installation.nvrtc_libraries() : std::vector{as_path(named)};
}

}  // namespace ds_jit::runtime
