// Attention for one new token. A block reads its split of one head's keys and values, for the
// query heads that share them. It merges its warps' results, and the last block merges the splits'.
#include "kernels_src/common/overlap.h"
#include "kernels_src/ops/generation/arrivals.h"
#include "kernels_src/ops/generation/key_scans.h"

namespace ds_jit::generation {

// Merges one element of `count` partial results, and loads `AtOnce` of them at a time.
template <int AtOnce, int Size, class Read>
__forceinline__ Partial<1> merged(const Partial<Size>* partials, int count, int element,
                                  const Read& read) {
  Partial<1> result{kLowestScore};
  for (int first = 0; first < count; first += AtOnce) {
    Partial<1> parts[AtOnce];
    unrolled<AtOnce>([&](int i) {
      const Partial<Size>& partial = partials[min(first + i, count - 1)];
      parts[i] = {read(partial.peak), read(partial.total), {read(partial.weighted[element])}};
    });
    float highest = kLowestScore;
    for (const Partial<1>& part : parts) highest = fmaxf(highest, part.peak);
    const float earlier = raise_peak(result.peak, highest);
    result.total *= earlier;
    result.weighted[0] *= earlier;
    unrolled<AtOnce>([&](int i) {
      const float factor = first + i < count ? exp2f(parts[i].peak - result.peak) : 0;
      result.total += factor * parts[i].total;
      result.weighted[0] += factor * parts[i].weighted[0];
    });
  }
  return result;
}

template <class T, int Size>
__global__ void __launch_bounds__(kThreads, 2) attend(const TokenAttention attention) {
  __shared__ NewToken<T> token;
  __shared__ Partial<Size> of_warps[kQueriesInBlock<T>][kWarps];
  // The next kernel's weights would hold up a long sequence's keys, which are needed sooner.
  if (gridDim.x < kMostSplits) gpu::let_next_kernel_start();
  __shared__ TokenState state;  // The registers are needed for keys.
  if (threadIdx.x == 0) state = *attention.state;
  __syncthreads();
  const KeySplit<T> split(attention, state);
  if (blockIdx.x >= split.count) return;
  auto scan = scan_of<Size>(split);

  gpu::wait_for_previous_kernel();
  split.read(token);
  gpu::let_next_kernel_start();
  scan.run(token, of_warps);
  __syncthreads();

  const int element = static_cast<int>(threadIdx.x % Size);
  const int64_t first_head = (int64_t{blockIdx.z} * attention.heads.queries) + split.first_query;
  const auto each_query = [&](const auto& body) {
    if (element >= attention.heads.size) return;
#pragma unroll 1
    for (int query = static_cast<int>(threadIdx.x / Size); query < split.queries;
         query += kThreads / Size) {
      body(query,
           static_cast<Partial<Size>*>(attention.partials) + ((first_head + query) * gridDim.x));
    }
  };
  const auto store = [&](int query, const Partial<1>& result) {
    static_cast<T*>(attention.output)[((first_head + query) * attention.heads.size) + element] =
        result.total == 0 ? 0 : __fdividef(result.weighted[0], result.total);
  };
  each_query([&](int query, Partial<Size>* of_splits) {
    const auto result =
        merged<kWarps>(of_warps[query], kWarps, element, [](const float& value) { return value; });
    if (split.count == 1) return store(query, result);
    Partial<Size>& own = of_splits[blockIdx.x];
    own.weighted[element] = result.weighted[0];
    if (element > 0) return;
    own.peak = result.peak;
    own.total = result.total;
  });
  unsigned* arrivals = &attention.arrivals[(blockIdx.z * gridDim.y) + blockIdx.y];
  if (split.count == 1 || !is_last_of(split.count, arrivals)) return;
  each_query([&](int query, const Partial<Size>* of_splits) {
    const auto past_l1_cache = [](const float& value) { return __ldcg(&value); };
    store(query, merged<16>(of_splits, split.count, element, past_l1_cache));
  });
}

}  // namespace ds_jit::generation
