#include "jit/file_overlay.h"

#include <format>
#include <random>
#include <system_error>
#include <vector>

#include "base/text.h"
#include "platform/files.h"

namespace ds_jit::jit {

namespace fs = std::filesystem;

FileOverlay::Folder::Folder() {
  std::random_device random;
  path = fs::temp_directory_path() / std::format("ds_jit-{:08x}{:08x}", random(), random());
  fs::create_directory(path);
}

FileOverlay::Folder::~Folder() {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

FileOverlay::FileOverlay(const Files& files) {
  const auto write = [](const fs::path& path, std::string_view text) {
    platform::write_new_file(path, text, std::nullopt, platform::Durability::kBuffered);
  };
  std::vector<std::string> entries;
  for (const auto& [name, text] : files) {
    const fs::path real = folder_.path / std::to_string(entries.size());
    write(real, text);
    entries.push_back(std::format(R"({{"type": "file", "name": {}, "external-contents": {}}})",
                                  string_literal(std::format("{}/{}", kRoot, name)),
                                  string_literal(to_utf8(real))));
  }
  write(description(), std::format(R"({{"version": 0, "case-sensitive": true, "fallthrough": false,
                                        "use-external-names": false, "roots": [{}]}})",
                                   join(entries, ", ")));
}

}  // namespace ds_jit::jit
