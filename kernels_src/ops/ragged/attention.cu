// Computes attention over a paged KV cache. A batch mixes prompts with single tokens, which need
// different tilings, so each of the two kernels takes its own kind of atom and skips the others.

#include "kernels_src/ops/ragged/query_tile.h"

namespace ds_jit::ragged {

using gpu::take_axis;

__forceinline__ Atom checked_atom(const PagedAttention& attention, int index) {
  const Atom atom = attention.atoms[index];
  require(atom.tokens > 0 && atom.first_token >= 0 &&
          atom.tokens <= attention.tokens - atom.first_token);
  require(atom.position >= 0 && atom.keys > atom.position);
  return atom;
}

template <class T, int Head>
__global__ void __launch_bounds__(attention_tiling(Head, false).threads())
    attend_to_prompts(const PagedAttention attention) {
  using Tile = QueryTile<T, Head, false>;
  // Later tokens see more keys, so their blocks start first.
  unsigned block = gridDim.x - 1 - blockIdx.x;
  const int row_tile = take_axis(block, attention.row_tiles);
  const int cache_head = take_axis(block, attention.cache.heads);
  const Atom atom = checked_atom(attention, static_cast<int>(block));
  if (atom.tokens == 1 && attention.decodes_apart) return;

  // Only an atom that is longer than usual has more tiles than blocks.
  for (int row = row_tile * Tile::kRows; row < atom.tokens * attention.group;
       row += attention.row_tiles * Tile::kRows) {
    Tile tile(attention, atom, cache_head, row);
    tile.attend(0, tile.visible_keys());
    tile.write_output();
    __syncthreads();
  }
}

// How the keys of a single token are divided among blocks.
struct KeySplit {
  static constexpr int kFewestKeys = 128;  // With fewer, merging costs more than it saves.
  static constexpr int kStep = attention_tiling(kMaxHeadSize, true).keys;

  __forceinline__ KeySplit(const PagedAttention& attention, const Atom& atom)
      : keys(attention.is_causal ? atom.position + 1 : atom.keys),
        span(max(kFewestKeys, (((keys - 1) / (attention.splits * kStep)) + 1) * kStep)),
        count(((keys - 1) / span) + 1) {}

  int keys, span, count;
};

__forceinline__ float* partial_of(const PagedAttention& attention, int64_t atom, int query_head,
                                  int split) {
  const int64_t row = (atom * attention.cache.heads * attention.group) + query_head;
  return attention.partials +
         (((row * attention.splits) + split) * (attention.cache.head_size + kPartialTail));
}

template <class T, int Head>
__global__ void __launch_bounds__(attention_tiling(Head, true).threads())
    attend_to_tokens(const PagedAttention attention) {
  using Tile = QueryTile<T, Head, true>;
  unsigned block = blockIdx.x;
  const int row_tile = take_axis(block, attention.row_tiles);
  const int cache_head = take_axis(block, attention.cache.heads);
  const int split = take_axis(block, attention.splits);
  const Atom atom = checked_atom(attention, static_cast<int>(block));
  const KeySplit splits(attention, atom);
  if (atom.tokens != 1 || split >= splits.count) return;

  Tile tile(attention, atom, cache_head, row_tile * Tile::kRows);
  tile.attend(split * splits.span, min((split + 1) * splits.span, splits.keys));
  if (splits.count == 1) {
    tile.write_output();
  } else {
    tile.write_partials([&](int head) { return partial_of(attention, block, head, split); });
  }
}

// A block has one query head of one atom, and a thread one of its elements.
template <class T>
__global__ void merge_splits(const PagedAttention attention) {
  unsigned block = blockIdx.x;
  const int head = take_axis(block, attention.cache.heads * attention.group);
  const Atom atom = attention.atoms[block];
  const KeySplit splits(attention, atom);
  if (atom.tokens != 1 || splits.count == 1) return;

  // Each lane finds the weight of one split.
  const int size = attention.cache.head_size;
  const int lane = gpu::this_lane();
  const float log_total =
      lane < splits.count ? partial_of(attention, block, head, lane)[size] : -INFINITY;
  const float weight =
      gpu::power_of_two(log_total - gpu::across_lanes(log_total, 1, gpu::kWarp, gpu::Largest()));
  const float total = gpu::across_lanes(weight, 1, gpu::kWarp, gpu::Sum());

  const int element = min(static_cast<int>(threadIdx.x), size - 1);
  float sum = 0;
#pragma unroll 8
  for (int split = 0; split < splits.count; ++split) {
    sum += __shfl_sync(~0U, weight, split) * partial_of(attention, block, head, split)[element];
  }
  T* output = static_cast<T*>(attention.output.data) + (atom.first_token * attention.output.stride);
  if (threadIdx.x < size) output[(head * size) + element] = sum / total;
}

}  // namespace ds_jit::ragged
