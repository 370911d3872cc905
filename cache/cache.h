// Finds and stores compiled kernels across all the cache directories and packs in use.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cache/directory.h"
#include "cache/entry.h"
#include "cache/eviction.h"

namespace ds_jit::cache {

// The places to search: at most one writable directory, and any number of read-only ones.
struct Layers {
  std::optional<Directory> writable;
  std::vector<std::filesystem::path> read_only;  // Directories and packs.
  Limits limits;

  [[nodiscard]] std::vector<std::filesystem::path> all() const;
};

// An artifact, and the file that claims to hold it.
struct Candidate {
  Artifact artifact;
  std::filesystem::path file;
  bool in_pack = false;
};

// Scores a candidate. Lower is better, and nullopt means that the candidate is unusable.
using Ranking = std::function<std::optional<int>(const Candidate&)>;

// Maps a key to a binary, searching all layers. A problem with a file causes a miss and a warning,
// never an error.
class Cache {
 public:
  static constexpr std::chrono::seconds kLongestWait{3};

  explicit Cache(Layers layers) : layers_(std::move(layers)) {}

  [[nodiscard]] const Layers& layers() const { return layers_; }

  // Returns the best-ranked entry that is not damaged.
  [[nodiscard]] std::optional<Entry> find(const std::string& request_key,
                                          const Ranking& ranking) const;

  // Lists every artifact that some file claims to hold for this request, without reading or
  // verifying its binary.
  [[nodiscard]] std::vector<Candidate> candidates(const std::string& request_key) const;

  // Waits briefly for any other process or thread that is compiling this artifact, and makes others
  // wait for as long as the returned lock exists. The lock only avoids duplicate work, so this may
  // return without it. `label` names the kernel in the log. An exception from `check_interrupt`
  // ends the wait.
  [[nodiscard]] std::unique_ptr<platform::FileLock> lock_for_compiling(
      const Artifact& artifact, std::string_view label,
      const std::function<void()>& check_interrupt,
      std::chrono::seconds patience = kLongestWait) const;

  void publish(const Record& record) const;

 private:
  Layers layers_;
};

// Logs a problem with the cache. Only the first in a process is a warning; DS_JIT_LOG=info shows
// the rest.
void report_trouble(std::string_view message);

}  // namespace ds_jit::cache
