// Removes the least recently used single-entry files, but first any large ones beyond half of the
// limit. Packs are never evicted.
#pragma once

#include <cstdint>

#include "cache/directory.h"

namespace ds_jit::cache {

struct Limits {
  std::uint64_t bytes = std::uint64_t{1} << 30;
  // This bounds the size of the subdirectory that a lookup has to list.
  std::uint64_t files = 200'000;
};

struct Removed {
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;
  // Files that could not be removed, such as another user's in a sticky directory.
  std::uint64_t refused = 0;

  // Removes a file and counts it. One that someone else removed first counts too.
  void remove(const std::filesystem::path& file, std::uint64_t size);
  Removed& operator+=(const Removed& other);
};

// Brings the whole directory within the limits.
Removed trim(const Directory& directory, const Limits& limits);

// Call after publishing a file. It scans only now and then, and a large cache only in part, so the
// cost of a publish does not grow with the cache.
void trim_occasionally(const Directory& directory, const Limits& limits, std::uint64_t new_bytes);

// Call when the disk is full. Frees `bytes`, provided that this is at most a tenth of the singles'
// total size.
Removed make_room(const Directory& directory, std::uint64_t bytes);

}  // namespace ds_jit::cache
