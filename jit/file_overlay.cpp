#include "jit/file_overlay.h"

#include "base/format.h"
#include "base/text.h"

namespace ds_jit::jit {

std::string describe_overlay(const Mounts& mounts) {
  const auto entry = [](const auto& mount) {
    const auto& [name, path] = mount;
    const auto info = platform::file_info(path);
    return format_text(R"({{"type": "{}", "name": {}, "external-contents": {}}})",
                       info && info->is_directory ? "directory-remap" : "file",
                       string_literal(name), string_literal(to_utf8(path)));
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
