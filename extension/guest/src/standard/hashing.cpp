// The hashes and the numbers of buckets that decide an unordered container's order under GCC.

#include <ds_jit/extension/like_gcc/hash_table.h>

#include <cstdint>
#include <cstring>

_LIBCPP_BEGIN_NAMESPACE_STD

// Appleby's MurmurHash64A, with GCC's seed.
size_t __hash_memory(_LIBCPP_NOESCAPE const void* bytes, size_t size) noexcept {
  constexpr uint64_t kSeed = 0xc70f6907, kFactor = 0xc6a4a7935bd1e995;
  const auto fold = [](uint64_t value) { return value ^ (value >> 47); };
  const auto* next = static_cast<const char*>(bytes);
  uint64_t hash = kSeed ^ (size * kFactor), word = 0;
  for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
    std::memcpy(&word, next, sizeof word);
    hash = (hash ^ (fold(word * kFactor) * kFactor)) * kFactor;
  }
  if (size > 0) {
    word = 0;
    std::memcpy(&word, next, size);
    hash = (hash ^ word) * kFactor;
  }
  return fold(fold(hash) * kFactor);
}

_LIBCPP_END_NAMESPACE_STD

// Each of GCC's counts is the largest prime within this ratio of the one before.
size_t ds_jit::extension::bucket_count_from(size_t least) {
  constexpr double kRatio = 1.0818894685;
  size_t count = 2;
  while (count < least) {
    auto next = static_cast<size_t>(static_cast<double>(count) * kRatio);
    while (std::__next_prime(next) != next) --next;
    count = next > count ? next : std::__next_prime(count + 1);
  }
  return count;
}
