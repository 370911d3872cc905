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

template <class T, int Head, int Slides>
__global__ void __launch_bounds__(attention_tiling(Head, false).threads())
    attend_to_prompts(const PagedAttention attention) {
  using Tile = QueryTile<T, Head, false, Slides != 0>;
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
    tile.attend(tile.skipped_keys(), tile.visible_keys());
    tile.write_output();
    __syncthreads();
  }
}

// How the keys of a single token are divided among blocks.
struct KeySplit {
  static constexpr int kFewestKeys = 128;  // With fewer, merging costs more than it saves.
  static constexpr int kStep = attention_tiling(0, true).keys;  // No head size has longer steps.

  __forceinline__ KeySplit(const PagedAttention& attention, const Atom& atom)
      : first(first_key_in_window(attention, atom.position) / kStep * kStep),
        keys((attention.is_causal ? atom.position + 1 : atom.keys) - first),
        span(max(kFewestKeys, (((keys - 1) / (attention.splits * kStep)) + 1) * kStep)),
        count(((keys - 1) / span) + 1) {}

  int first, keys, span, count;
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
  tile.attend(splits.first + (split * splits.span),
              splits.first + min((split + 1) * splits.span, splits.keys));
  if (splits.count == 1) {
    tile.write_output();
  } else {
    tile.write_partials([&](int head) { return partial_of(attention, block, head, split); });
  }
}

// A row is one packet of the output, and its threads share the splits.
template <class T>
__global__ void merge_splits(const PagedAttention attention) {
  constexpr int kLanes = gpu::kLanesOf<T>;
  using Floats = gpu::Elements<float, kLanes>;
  const int size = attention.cache.head_size;
  auto row = static_cast<unsigned>(gpu::this_row());
  const int column = take_axis(row, size / kLanes) * kLanes;
  const int head = take_axis(row, attention.cache.heads * attention.group);
  const Atom atom = attention.atoms[min(row, attention.atom_count - 1)];
  const KeySplit splits(attention, atom);
  const bool is_split = row < attention.atom_count && atom.tokens == 1 && splits.count > 1;

  Floats results[gpu::kPacketsInFlight] = {};
  float log_totals[gpu::kPacketsInFlight], largest = -INFINITY;
  gpu::unrolled<gpu::kPacketsInFlight>([&](int i) {
    const auto split = static_cast<int>((i * blockDim.x) + threadIdx.x);
    const float* partial = partial_of(attention, row, head, split);
    const bool exists = is_split && split < splits.count;
    log_totals[i] = exists ? partial[size] : -INFINITY;
    if (exists) results[i].load(partial + column);
  });
  for (const float each : log_totals) largest = fmaxf(largest, each);
  largest = gpu::across_row(largest, gpu::Largest());

  float total = 0, sums[kLanes] = {};
  gpu::unrolled<gpu::kPacketsInFlight>([&](int i) {
    const float weight = gpu::power_of_two(log_totals[i] - largest);
    total += weight;
    gpu::unrolled<kLanes>([&](int lane) { sums[lane] += weight * results[i][lane]; });
  });
  total = gpu::across_row(total, gpu::Sum());
  const auto merged = gpu::packet_of<T, kLanes>(
      [&](int lane) { return gpu::across_row(sums[lane], gpu::Sum()) / total; });
  if (!is_split || threadIdx.x != 0) return;
  T* output = static_cast<T*>(attention.output.data) + (atom.first_token * attention.output.stride);
  merged.store_at(output, (head * size) + column);
}

}  // namespace ds_jit::ragged
