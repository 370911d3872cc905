// Reads and writes one cache file, which holds either one entry (a "single") or many (a "pack").
// docs/internals/cache-format.md specifies the format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "cache/entry.h"
#include "cache/sqlite.h"

namespace ds_jit::cache {

// An intact file that this release must leave alone: another program's, or a later release's.
struct ForeignFileError : FileError {
  using FileError::FileError;
};

// Returns the bytes of a file that holds these records. A published file never changes.
std::string make_database(std::span<const Record> records);

// Whether the file's header says that it is ds_jit's, whatever its format or condition.
bool has_our_mark(const std::filesystem::path& path);

// Every function throws FileError rather than return damaged data.
class Database {
 public:
  explicit Database(const std::filesystem::path& path);

  // The first `limit` artifacts, or all of them.
  [[nodiscard]] std::vector<Artifact> artifacts(std::int64_t limit = -1) const;
  [[nodiscard]] std::vector<Artifact> artifacts_of(const std::string& request_key) const;

  [[nodiscard]] Entry entry(const Artifact& artifact) const;
  [[nodiscard]] Request request(const std::string& request_key) const;

  // Reads the whole file, for damage that would hide an entry rather than change it.
  void check_structure() const;

 private:
  Connection connection_;
};

}  // namespace ds_jit::cache
