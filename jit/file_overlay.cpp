#include "jit/file_overlay.h"

#include <system_error>
#include <vector>

#include "base/format.h"
#include "base/text.h"
#include "platform/files.h"

namespace ds_jit::jit {

namespace fs = std::filesystem;

FileOverlay::Folder::Folder() {
  path = fs::temp_directory_path() / ("ds_jit-" + platform::unique_name());
  fs::create_directory(path);
}

FileOverlay::Folder::~Folder() {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

std::string describe_overlay(std::vector<std::string> entries, const fs::path& library) {
  if (!library.empty()) {
    entries.push_back(
        format_text(R"({{"type": "directory-remap", "name": "{}", "external-contents": {}}})",
                    kLibraryRoot, string_literal(to_utf8(library))));
  }
  return format_text(R"({{"version": 0, "case-sensitive": true, "fallthrough": false,
                          "use-external-names": false, "roots": [{}]}})",
                     join(entries, ", "));
}

FileOverlay::FileOverlay(const Files& files, const fs::path& library) {
  const auto write = [](const fs::path& path, std::string_view text) {
    platform::write_new_file(path, text, std::nullopt, platform::Durability::kBuffered);
  };
  std::vector<std::string> entries;
  for (const auto& [name, text] : files) {
    const fs::path real = folder_.path / std::to_string(entries.size());
    write(real, text);
    entries.push_back(format_text(R"({{"type": "file", "name": {}, "external-contents": {}}})",
                                  string_literal(format_text("{}/{}", kRoot, name)),
                                  string_literal(to_utf8(real))));
  }
  write(description(), describe_overlay(entries, library));
}

}  // namespace ds_jit::jit
