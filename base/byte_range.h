// A stretch of memory or of a file.
#pragma once

#include <algorithm>
#include <cstdint>

namespace ds_jit {

struct ByteRange {
  static ByteRange from(std::uint64_t begin, std::uint64_t bytes) { return {begin, begin + bytes}; }
  static ByteRange from(const void* data, std::uint64_t bytes) {
    return from(reinterpret_cast<std::uintptr_t>(data), bytes);
  }

  [[nodiscard]] bool overlaps(const ByteRange& other) const {
    return std::max(begin, other.begin) < std::min(end, other.end);
  }

  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

}  // namespace ds_jit
