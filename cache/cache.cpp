#include "cache/cache.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <system_error>
#include <thread>

#include "base/format.h"
#include "base/text.h"
#include "cache/database.h"
#include "cache/pack_index.h"
#include "platform/fork_guard.h"
#include "platform/log.h"

namespace ds_jit::cache {
namespace {

namespace fs = std::filesystem;

// One lookup's candidates, best first, and the first thing that went wrong.
class Search {
 public:
  Search(const Layers& layers, const std::string& request_key, Ranking ranking)
      : request_key_(request_key), ranking_(std::move(ranking)) {
    if (layers.writable) add_layer(layers.writable->root(), false);
    for (const fs::path& layer : layers.read_only) add_layer(layer, true);
  }

  std::optional<std::pair<Candidate, Entry>> read_best() {
    for (const auto& [rank, candidate] : ranked_) {
      try {
        return std::pair(candidate, Database(candidate.file).entry(candidate.artifact));
      } catch (const FileError& error) {
        if (platform::file_info(candidate.file)) {
          note(candidate.file, error.what());
        } else {
          lost_a_file_ = true;
        }
      }
    }
    if (!trouble_.empty()) report_trouble(trouble_);
    return std::nullopt;
  }

  // It was pruned, which is an ordinary miss, or has moved into a pack that is newer than this
  // search.
  [[nodiscard]] bool lost_a_file() const { return lost_a_file_; }

 private:
  void add_layer(const fs::path& layer, bool must_exist) {
    const auto info = platform::file_info(layer);
    if (!info) {
      if (must_exist) note(layer, "it does not exist or cannot be reached");
    } else if (info->is_directory) {
      const Directory directory(layer);
      // In this order, so that a single which is moving into a pack is seen in one or the other.
      for (const auto& [path, artifact] : directory.singles_of(request_key_)) add({artifact, path});
      for (const fs::path& pack : directory.packs()) add_pack(pack, false);
    } else {
      add_pack(layer, true);
    }
  }

  void add(Candidate candidate) {
    if (const auto rank = ranking_(candidate)) {
      // Between equals a pack wins, since using it never writes anything.
      ranked_.emplace(std::pair(*rank, !candidate.in_pack), std::move(candidate));
    }
  }

  void add_pack(const fs::path& pack, bool named_by_user) {
    try {
      for (Artifact& artifact : artifacts_in_pack(pack, request_key_)) {
        add({.artifact = std::move(artifact), .file = pack, .in_pack = true});
      }
    } catch (const FileError& error) {
      if (named_by_user || platform::file_info(pack)) note(pack, error.what());
    }
  }

  void note(const fs::path& file, std::string_view cause) {
    if (!trouble_.empty()) return;
    trouble_ = format_text("cannot use the cache at {}: {}. Its kernels count as missing.",
                           to_utf8(file), cause);
  }

  const std::string& request_key_;
  Ranking ranking_;
  std::multimap<std::pair<int, bool>, Candidate> ranked_;
  std::string trouble_;
  bool lost_a_file_ = false;
};

// Keeps eviction fair on mounts that do not record reads. Fails on other users' files, harmlessly.
void mark_used(const fs::path& single) {
  const auto info = platform::file_info(single);
  if (!info || info->last_used + std::chrono::hours(24) > platform::Clock::now()) return;
  std::error_code ignored;
  fs::last_write_time(single, fs::file_time_type::clock::now(), ignored);
}

}  // namespace

void report_trouble(std::string_view message) {
  static std::atomic_flag warned;
  warned.test_and_set() ? log::info(message) : log::warn(message);
}

std::vector<fs::path> Layers::all() const {
  std::vector<fs::path> paths = read_only;
  if (writable) paths.insert(paths.begin(), writable->root());
  return paths;
}

std::optional<Entry> Cache::find(const std::string& request_key, const Ranking& ranking) const {
  Search search(layers_, request_key, ranking);
  auto found = search.read_best();
  if (!found && search.lost_a_file()) found = Search(layers_, request_key, ranking).read_best();
  if (!found) return std::nullopt;
  auto& [candidate, entry] = *found;
  log::debug(format_text("found {} in {}", entry.label, to_utf8(candidate.file)));
  if (layers_.writable && layers_.writable->is_single(candidate.file)) {
    mark_used(candidate.file);
  }
  return std::move(entry);
}

std::vector<Candidate> Cache::candidates(const std::string& request_key) const {
  std::vector<Candidate> all;
  const Search search(layers_, request_key, [&](const Candidate& candidate) {
    all.push_back(candidate);
    return std::nullopt;
  });
  return all;
}

std::unique_ptr<platform::FileLock> Cache::lock_for_compiling(
    const Artifact& artifact, std::string_view label, const std::function<void()>& check_interrupt,
    std::chrono::seconds patience) const {
  if (!layers_.writable) return nullptr;
  std::unique_ptr<platform::FileLock> lock;
  try {
    lock = layers_.writable->lock_for(artifact);
  } catch (const std::system_error&) {
    return nullptr;  // Publishing will fail in the same way, and say so.
  }
  const auto is_busy = [&] { return lock->try_acquire() == platform::FileLock::Outcome::kBusy; };
  if (!is_busy()) return lock;

  log::info(
      format_text("waiting up to {} s for another process or thread that is compiling {} for {}",
                  patience.count(), label, artifact.target));
  const platform::ForkGuard::Suspension while_waiting;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (is_busy() && std::chrono::steady_clock::now() < deadline) {
    check_interrupt();
    std::this_thread::sleep_for(std::chrono::milliseconds(4));
  }
  return lock;
}

void Cache::publish(const Record& record) const {
  if (!layers_.writable) return;
  const Directory& directory = *layers_.writable;
  for (bool first_try = true;; first_try = false) {
    try {
      trim_occasionally(directory, layers_.limits, directory.publish(record));
      return;
    } catch (const std::system_error& error) {
      constexpr std::uint64_t kRoomForAnEntry = 128 << 10;
      const std::uint64_t needed = record.entry.binary.size() + kRoomForAnEntry;
      if (first_try && platform::is_disk_full(error.code()) &&
          make_room(directory, needed).files > 0) {
        continue;
      }
      report_trouble(format_text(
          "cannot write to the cache at {}: {}. Kernels are compiled again in each process; set "
          "DS_JIT_CACHE_DIR to a writable directory.",
          to_utf8(directory.root()), error.code().message()));
      return;
    }
  }
}

}  // namespace ds_jit::cache
