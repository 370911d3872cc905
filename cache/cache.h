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

// Lower is better; nothing means unusable.
using Ranking = std::function<std::optional<int>(const Candidate&)>;

// Key to bytes, over all layers. Any trouble with the files is a miss and a warning, never an
// error.
class Cache {
 public:
  static constexpr std::chrono::seconds kLongestWait{3};

  explicit Cache(Layers layers) : layers_(std::move(layers)) {}

  [[nodiscard]] const Layers& layers() const { return layers_; }

  // The best intact entry.
  [[nodiscard]] std::optional<Entry> find(const std::string& request_key,
                                          const Ranking& ranking) const;

  // Every artifact that a file claims to hold for this request, unread.
  [[nodiscard]] std::vector<Candidate> candidates(const std::string& request_key) const;

  // Waits briefly for whoever else is compiling this artifact, and holds the others back while the
  // result lives. It only saves work, so it may return without the lock. `label` names the kernel
  // in the log, and whatever `check_interrupt` throws ends the wait.
  [[nodiscard]] std::unique_ptr<platform::FileLock> lock_for_compiling(
      const Artifact& artifact, std::string_view label,
      const std::function<void()>& check_interrupt) const;

  void publish(const Record& record) const;

 private:
  Layers layers_;
};

// Only the first trouble in a process is a warning; DS_JIT_LOG=info shows the rest.
void report_trouble(std::string_view message);

}  // namespace ds_jit::cache
