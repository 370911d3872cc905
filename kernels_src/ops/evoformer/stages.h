// Streams tiles of a head's tensors through shared memory.
#pragma once

#include "kernels_src/common/shared_tile.h"
#include "kernels_src/ops/evoformer/window.h"

namespace ds_jit::evoformer {

extern __shared__ uint4 shared_stages[];

// Calls `use(stage)` for each step, while the copies that `fill(stage, step)` has started for the
// next one are in flight.
template <class Stage, class Fill, class Use>
__forceinline__ void stream(int steps, const Fill& fill, const Use& use) {
  auto* stages = reinterpret_cast<Stage*>(shared_stages);
  const auto start = [&](int step) {
    if (step < steps) fill(stages[step & 1], step);
    gpu::commit_copies();
  };
  static_assert(kStages == 2);
  start(0);
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    gpu::wait_for_copies<0>();
    __syncthreads();  // It also means that every warp has finished with the other stage.
    start(step + 1);
    use(stages[step & 1]);
  }
}

template <class T, int Columns>
using Tile = gpu::SharedTile<T, kTile, Columns>;

template <class T, int Columns>
__forceinline__ void start_filling(Tile<T, Columns>& tile, const Window<const T>& window) {
  tile.template start_filling<kThreads>(window.data, window.stride, window.rows, window.columns);
}

template <class Floats>
__forceinline__ void start_copying(Floats& to, const void* from) {
  static_assert(sizeof(Floats) <= kThreads * sizeof(uint4));
  if (threadIdx.x >= sizeof(Floats) / sizeof(uint4)) return;
  gpu::start_copy(reinterpret_cast<uint4*>(&to) + threadIdx.x,
                  static_cast<const uint4*>(from) + threadIdx.x, true);
}

template <class T, int HeadSize>
struct KeyTiles {
  __forceinline__ void start(const Head<T>& head, int tile) {
    static_assert(sizeof(KeyTiles) == key_tiles_bytes(HeadSize));
    start_filling(keys, head.of(head.inputs.keys).from(tile * kTile));
    start_filling(values, head.of(head.inputs.values).from(tile * kTile));
    start_copying(mask_bias, head.mask_bias() + (tile * kTile));
  }

  Tile<T, HeadSize> keys, values;
  float mask_bias[kTile];
};

template <class T, int HeadSize>
struct QueryTiles {
  __forceinline__ void start(const Head<T>& head, int tile, const Backward& call) {
    static_assert(sizeof(QueryTiles) == query_tiles_bytes(HeadSize));
    start_filling(queries, head.of(head.inputs.queries).from(tile * kTile));
    start_filling(output_grads, head.of(call.output_grad).from(tile * kTile));
    start_copying(statistics, call.statistics + (head.index() * head.inputs.tiles) + tile);
  }

  Tile<T, HeadSize> queries, output_grads;
  QueryStatistics statistics;
};

// Without a pair bias it is never filled, and reads as zeros.
template <class T>
struct PairTile {
  __forceinline__ void start(const Head<T>& head, int query_tile, int key_tile) {
    static_assert(sizeof(PairTile) == tile_bytes(kTile));
    if (head.inputs.pair_bias == nullptr) return;
    start_filling(tile, head.pair_bias().from(query_tile * kTile, key_tile * kTile));
  }

  __forceinline__ LeftFragment by_query(const Inputs& inputs, int query, int key) const {
    return inputs.pair_bias != nullptr ? tile.left(query, key) : LeftFragment{};
  }

  __forceinline__ LeftFragment by_key(const Inputs& inputs, int query, int key) const {
    return inputs.pair_bias != nullptr ? tile.left_transposed(query, key) : LeftFragment{};
  }

  Tile<T, kTile> tile;
};

// Streams all keys past a block's queries. `use` takes KeyTiles and a PairTile.
template <int HeadSize, class T, class Use>
__forceinline__ void stream_keys(const Head<T>& head, int query_tile, const Use& use) {
  struct Stage {
    KeyTiles<T, HeadSize> key_tiles;
    PairTile<T> pair;
  };
  stream<Stage>(
      head.inputs.tiles,
      [&](Stage& stage, int key_tile) {
        stage.key_tiles.start(head, key_tile);
        stage.pair.start(head, query_tile, key_tile);
      },
      [&](const Stage& stage) { use(stage.key_tiles, stage.pair); });
}

}  // namespace ds_jit::evoformer
