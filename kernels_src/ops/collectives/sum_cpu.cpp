// Adds the ranks' arrays in fp32. The order is always that of the ranks, so the bits of a sum do
// not depend on which rank computes it.

#include <ds_jit/detail/basics.h>

#include "kernels_src/ops/collectives/arguments.h"

namespace ds_jit::collectives {

constexpr int kStripElements = 64;  // Their totals stay in registers.
constexpr int kCacheLineBytes = 64;
constexpr int kPrefetchBytes = 2048;  // Most terms are in another core's cache.

template <class T, int Length>
DS_JIT_DETAIL_INLINE void sum_strip(const Sum& sum, int start) {
  float totals[Length];
  for (float& total : totals) total = -0.0F;  // Unlike 0, it keeps the sign of every zero.
#pragma clang loop vectorize(disable) unroll(disable)
  for (int rank = 0; rank < sum.ranks; ++rank) {
    const T* const term = static_cast<const T*>(sum.terms[rank]) + start;
    for (unsigned byte = 0; byte < Length * sizeof(T); byte += kCacheLineBytes) {
      __builtin_prefetch(reinterpret_cast<const char*>(term) + kPrefetchBytes + byte);
    }
#pragma unroll
    for (int i = 0; i < Length; ++i) totals[i] += term[i];
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (int rank = sum.first_replaced; rank <= sum.last_replaced; ++rank) {
    T* const result = static_cast<T*>(sum.terms[rank]) + start;
#pragma unroll
    for (int i = 0; i < Length; ++i) result[i] = totals[i];
  }
}

template <class T>
DS_JIT_KERNEL sum_ranks(int64_t tile, Sum sum) {
  int start = static_cast<int>(tile) * kTileElements;
  const int end = start + kTileElements < sum.length ? start + kTileElements : sum.length;
  for (; start + kStripElements <= end; start += kStripElements) {
    sum_strip<T, kStripElements>(sum, start);
  }
  for (; start < end; ++start) sum_strip<T, 1>(sum, start);
}

}  // namespace ds_jit::collectives
