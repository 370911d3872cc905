#include "cache/eviction.h"

#include <algorithm>
#include <random>
#include <ranges>
#include <system_error>
#include <vector>

namespace ds_jit::cache {
namespace {

// Scans per cache-full of new bytes. With the headroom, it holds the size within a few percent.
constexpr double kScansPerTurnover = 16;
constexpr double kHeadroom = 0.9;

// With this many files a shard is a fair sample of the cache, and can be trimmed to its share.
constexpr size_t kFairShard = 32;

// Only precompiled headers and bitcode are this large. A few of them fill the cache, and would push
// out thousands of binaries that take far longer to make.
constexpr std::uint64_t kLargeFile = 4 << 20;

// The single-entry files of some shards.
struct Listing {
  struct File {
    std::filesystem::path path;
    platform::FileInfo info;
    bool is_surplus = false;
  };

  void add_shard(const Directory& directory, int shard) {
    directory.sweep(shard);
    for (const Single& single : directory.singles_in_shard(shard)) {
      const auto info = platform::file_info(single.path);
      if (!info || !info->is_file) continue;
      files.push_back({single.path, *info});
      bytes += info->size;
    }
  }

  Removed trim_to(const Limits& limits) {
    std::ranges::sort(files, {}, [](const File& file) { return file.info.last_used; });
    put_surplus_of_large_files_first(limits.bytes / 2);
    Removed removed;
    for (const File& file : files) {
      if (bytes - removed.bytes <= limits.bytes && files.size() - removed.files <= limits.files) {
        break;
      }
      removed.remove(file.path, file.info.size);
    }
    return removed;
  }

  void put_surplus_of_large_files_first(std::uint64_t allowance) {
    std::uint64_t large_bytes = 0;
    for (File& file : std::views::reverse(files)) {
      file.is_surplus = file.info.size > kLargeFile && (large_bytes += file.info.size) > allowance;
    }
    std::ranges::stable_partition(files, &File::is_surplus);
  }

  std::vector<File> files;
  std::uint64_t bytes = 0;
};

Listing list_all(const Directory& directory) {
  Listing listing;
  for (int shard = 0; shard < Directory::kShards; ++shard) listing.add_shard(directory, shard);
  return listing;
}

Limits scaled(const Limits& limits, double factor) {
  return {.bytes = static_cast<std::uint64_t>(static_cast<double>(limits.bytes) * factor),
          .files = static_cast<std::uint64_t>(static_cast<double>(limits.files) * factor)};
}

// The share of the cache's room that one new file takes.
double share_of(const Limits& limits, std::uint64_t bytes) {
  return std::max(static_cast<double>(bytes) / static_cast<double>(limits.bytes + 1),
                  1 / static_cast<double>(limits.files + 1));
}

}  // namespace

void Removed::remove(const std::filesystem::path& file, std::uint64_t size) {
  std::error_code error;
  std::filesystem::remove(file, error);
  *this += error ? Removed{.refused = 1} : Removed{.files = 1, .bytes = size};
}

Removed& Removed::operator+=(const Removed& other) {
  files += other.files;
  bytes += other.bytes;
  refused += other.refused;
  return *this;
}

Removed trim(const Directory& directory, const Limits& limits) {
  return list_all(directory).trim_to(limits);
}

void trim_occasionally(const Directory& directory, const Limits& limits, std::uint64_t new_bytes) {
  const double share = share_of(limits, new_bytes);
  const bool by_shard = share * Directory::kShards * kFairShard <= 1;
  const int parts = by_shard ? Directory::kShards : 1;

  std::random_device random;
  if (std::uniform_real_distribution<>()(random) >= kScansPerTurnover * parts * share) return;
  if (by_shard) {
    Listing shard;
    shard.add_shard(directory, static_cast<int>(random() % Directory::kShards));
    if (shard.files.size() >= kFairShard) {
      shard.trim_to(scaled(limits, kHeadroom / parts));
      return;
    }
    // The cache has few files, so one shard says nothing of its size, and a whole scan is cheap.
    if (random() % Directory::kShards != 0) return;
  }
  trim(directory, scaled(limits, kHeadroom));
}

Removed make_room(const Directory& directory, std::uint64_t bytes) {
  Listing listing = list_all(directory);
  // Not from a small cache: the disk may be full of other things, and the older entries are still
  // useful.
  if (listing.bytes < 10 * bytes) return {};
  return listing.trim_to({.bytes = listing.bytes - bytes});
}

}  // namespace ds_jit::cache
