#include "jit/file_overlay.h"

#include "base/format.h"
#include "base/text.h"

namespace ds_jit::jit {

std::string describe_overlay(const Mounts& mounts) {
  const auto entry = [](const auto& mount) {
    const auto& [name, path] = mount;
    const auto info = platform::file_info(path);
    // On Windows, Clang splits a name at its backslashes too, but not the name of a root.
    const bool is_nested = name.starts_with('/') && contains(name, "\\");
    std::string text =
        format_text(R"({{"type": "{}", "name": {}, "external-contents": {}}})",
                    info && info->is_directory ? "directory-remap" : "file",
                    string_literal(name.substr(is_nested ? 1 : 0)), string_literal(to_utf8(path)));
    if (!is_nested) return text;
    return format_text(R"({{"type": "directory", "name": "/", "contents": [{}]}})", text);
  };
  return format_text(R"({{"version": 0, "case-sensitive": true, "fallthrough": false,
                          "use-external-names": false, "roots": [{}]}})",
                     join(mounts, ", ", entry));
}

FileOverlay::FileOverlay(const Files& files, Mounts mounts) {
  for (const auto& [name, text] : files) {
    const bool is_absolute = name.starts_with('/') || path_from_utf8(name).is_absolute();
    mounts.emplace(is_absolute ? name : format_text("{}/{}", kRoot, name),
                   folder_.write(std::to_string(mounts.size()), text));
  }
  description_ = folder_.write("overlay.json", describe_overlay(mounts));
}

}  // namespace ds_jit::jit
