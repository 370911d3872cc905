// Rotates a batch's queries in place, and appends its rotated keys and its values to the cache.

#include "kernels_src/ops/ragged/tables.h"

namespace ds_jit::ragged {

constexpr int kLanes = 8;

// As transformers computes it, in float32.
template <class T>
__forceinline__ float frequency_of(const Rotary& rotary, int pair) {
  if (rotary.frequencies == nullptr) {
    return 1 / powf(rotary.theta, static_cast<float>(2 * pair) / static_cast<float>(rotary.size));
  }
  return rotary.has_float_frequencies ? static_cast<const float*>(rotary.frequencies)[pair]
                                      : float{static_cast<const T*>(rotary.frequencies)[pair]};
}

// A thread's two packets of a head. If they are rotated, they are from the two halves of that part.
struct PacketPair {
  __forceinline__ PacketPair(int number, int rotary_size)
      : is_rotated(2 * kLanes * number < rotary_size),
        first((is_rotated ? 1 : 2) * kLanes * number),
        second(first + (is_rotated ? rotary_size / 2 : kLanes)) {}

  bool is_rotated;
  int first, second;
};

template <class T>
__global__ void __launch_bounds__(kAppendThreads) append_to_cache(const CacheAppend append) {
  using Packet = gpu::Packet<T, kLanes>;
  const PagedCache& cache = append.cache;
  const auto token = static_cast<int>(blockIdx.x / append.blocks_per_token);
  const unsigned thread = (blockIdx.x % append.blocks_per_token * kAppendThreads) + threadIdx.x;
  const unsigned threads_in_head = cache.head_size / (2 * kLanes);
  const PacketPair pair(static_cast<int>(thread % threads_in_head), append.rotary.size);

  // The threads take the heads of the queries, of the keys and of the values, in that order.
  int head = static_cast<int>(thread / threads_in_head);
  const bool is_query = head < append.query_heads;
  const bool is_value = head >= append.query_heads + cache.heads;
  head -= (is_query ? 0 : append.query_heads) + (is_value ? cache.heads : 0);
  const bool has_work = is_query ? pair.is_rotated : head < cache.heads;
  const Rows to_cache = is_value ? append.values : append.keys;
  const Rows rows = is_query ? append.queries : to_cache;
  const int64_t column = int64_t{head} * cache.head_size;
  T* address = static_cast<T*>(rows.data) + (token * rows.stride) + column;

  // These loads come first, so that they overlap with the chain of lookups.
  Packet first{}, second{};
  if (has_work) {
    first = Packet::at(address, pair.first);
    second = Packet::at(address, pair.second);
  }
  if (is_padding(append.batch, token)) return;
  const TokenPlace place(append.batch, token);
  require(place.position >= 0);
  if (!is_query) {
    const Pages pages = is_value ? cache.values : cache.keys;
    const PageTable table = append.batch.page_tables[place.sequence];
    address = cached_token<T>(cache, pages, table, place.position) + column;
  }

  static_assert(kAppendThreads >= kMaxHeadSize / 2);
  __shared__ float sines[kMaxHeadSize / 2], cosines[kMaxHeadSize / 2];
  if (const auto i = static_cast<int>(threadIdx.x); i < append.rotary.size / 2) {
    const float angle = static_cast<float>(place.position) * frequency_of<T>(append.rotary, i);
    sincosf(angle, &sines[i], &cosines[i]);
  }
  __syncthreads();
  if (!has_work) return;

  if (pair.is_rotated && !is_value) {
    const float* sine = &sines[pair.first];
    const float* cosine = &cosines[pair.first];
    const Packet x = first, y = second;
    first = Packet::of([&](int i) { return (x[i] * cosine[i]) - (y[i] * sine[i]); });
    second = Packet::of([&](int i) { return (y[i] * cosine[i]) + (x[i] * sine[i]); });
  }
  first.store_at(address, pair.first);
  second.store_at(address, pair.second);
}

}  // namespace ds_jit::ragged
