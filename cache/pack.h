// Writes a pack, which is a cache file with many entries.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <utility>
#include <vector>

#include "cache/directory.h"
#include "cache/entry.h"

namespace ds_jit::cache {

// Writes either to a file that the user named, or into a cache directory.
class PackWriter {
 public:
  // A pack is built in memory, where SQLite stops at 2 GiB.
  static constexpr std::uint64_t kMaxBytes = std::uint64_t{3} << 29;

  struct Written {
    std::filesystem::path path;
    std::uint64_t entries = 0;
    std::uint64_t bytes = 0;
  };

  // Throws ValueError if the file exists and is not a pack that this release may rewrite.
  explicit PackWriter(const std::filesystem::path& file);
  explicit PackWriter(Directory directory) : directory_(std::move(directory)) {}

  // A named file keeps the entries that it had. In a directory, the pack takes the place of these
  // entries' singles. A file that would not change is not touched. Throws Error.
  [[nodiscard]] Written write(std::vector<Record> records) const;

 private:
  void publish(const std::filesystem::path& path, std::string_view bytes) const;

  std::filesystem::path file_;
  std::optional<Directory> directory_;
};

}  // namespace ds_jit::cache
