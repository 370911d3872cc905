// Names, lists and atomically writes the files of a cache directory.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cache/entry.h"
#include "platform/files.h"

namespace ds_jit::cache {

// A published one-entry file. Its name says what it holds.
struct Single {
  std::filesystem::path path;
  Artifact artifact;
};

// A cache directory has this layout:
//
//   ROOT/*.db                                      packs
//   ROOT/v1/KE/KEY+TARGET+COMPILER[+RANDOM].db     singles; KE is the key's first two digits
//   ROOT/v1/KE/KEY+TARGET.lock                     held while compiling
//   .../ds_jit+RANDOM.tmp                          being written
//
// Everything under the root takes its permissions from the root, so whoever may write there can
// share the cache with the others. Functions that write throw std::system_error.
class Directory {
 public:
  static constexpr int kShards = 256;

  // The permissions that the root gets if it has to be created.
  enum class Access : std::uint8_t { kByUmask, kPrivate };

  explicit Directory(const std::filesystem::path& root, Access access = Access::kByUmask)
      : root_(platform::reachable(root)), access_(access) {}

  [[nodiscard]] const std::filesystem::path& root() const { return root_; }

  [[nodiscard]] std::vector<std::filesystem::path> packs() const;
  [[nodiscard]] std::vector<Single> singles_of(const std::string& request_key) const;
  [[nodiscard]] std::vector<Single> singles_in_shard(int shard) const;

  // An empty directory counts as a cache.
  [[nodiscard]] bool looks_like_cache() const;
  [[nodiscard]] bool is_single(const std::filesystem::path& file) const;

  // Returns the size of the file.
  std::uint64_t publish(const Record& record) const;

  // `path` must be directly in the root.
  void publish_pack(const std::filesystem::path& path, std::string_view bytes) const;

  // Returns a lock that has not been acquired yet.
  [[nodiscard]] std::unique_ptr<platform::FileLock> lock_for(const Artifact& artifact) const;

  // Remove the temporary and lock files that killed processes left.
  void sweep(int shard) const;
  void sweep_root() const;

 private:
  [[nodiscard]] std::filesystem::path shard_path(std::string_view digits) const;
  // Both return the root's permissions.
  [[nodiscard]] std::filesystem::perms make_root() const;
  [[nodiscard]] std::filesystem::perms make_shard(const std::filesystem::path& shard) const;

  std::filesystem::path root_;
  Access access_;
};

// Writes a temporary file and renames it, so that no reader sees a partly written file.
void publish_file(const std::filesystem::path& path, std::string_view bytes,
                  std::optional<std::filesystem::perms> permissions,
                  platform::Durability durability);

}  // namespace ds_jit::cache
