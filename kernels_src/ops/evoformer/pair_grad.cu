// Computes the gradient of the pair bias. A block keeps one tile of it in registers while a run of
// sequences streams past. Computing the scores once more takes the place of an atomic addition for
// every one of them, and keeps the result the same from run to run.

#include "kernels_src/ops/evoformer/softmax.h"
#include "kernels_src/ops/evoformer/vectors.h"

namespace ds_jit::evoformer {

// The grid is [batch, pair_parts, heads, tiles of queries, tiles of keys].
template <class T, int HeadSize>
__global__ void __launch_bounds__(kThreads, kResidentBlocks<HeadSize>)
    pair_grad(const Backward call) {
  const Inputs& inputs = call.inputs;
  unsigned block = blockIdx.x;
  const int key_tile = gpu::take_axis(block, inputs.tiles);
  const int query_tile = gpu::take_axis(block, inputs.tiles);
  const int64_t matrix = block;
  const int head = gpu::take_axis(block, inputs.heads);
  const int part = gpu::take_axis(block, call.pair_parts);
  const int entry = static_cast<int>(block);

  const int run = (inputs.sequences + call.pair_parts - 1) / call.pair_parts;
  const int first_sequence = part * run;
  const auto head_at = [&](int step) {
    return Head<T>{inputs, entry, (int64_t{entry} * inputs.sequences) + first_sequence + step,
                   head};
  };
  const int row = warp_row();
  const int first_query = (query_tile * kTile) + row;
  const int first_key = key_tile * kTile;
  const Vectors<T, kTile> pair_bias(head_at(0).pair_bias().from(first_query, first_key));

  struct Stage {
    QueryTiles<T, HeadSize> query_tiles;
    KeyTiles<T, HeadSize> key_tiles;
  };
  const auto fill = [&](Stage& stage, int step) {
    stage.query_tiles.start(head_at(step), query_tile, call);
    stage.key_tiles.start(head_at(step), key_tile);
  };

  Patch grads[kPatchesInTile] = {};
  stream<Stage>(min(run, inputs.sequences - first_sequence), fill, [&](const Stage& stage) {
    const KeyTiles<T, HeadSize>& tiles = stage.key_tiles;
    const QueryStatistics& statistics = stage.query_tiles.statistics;
    const Vectors<T, HeadSize> queries(stage.query_tiles.queries, row);
    const Vectors<T, HeadSize> output_grads(stage.query_tiles.output_grads, row);
    unrolled<kPatchesInTile>([&](int patch) {
      const int key = patch * kFragment;
      const Patch scores = scores_by_query<T>(queries.dot(tiles.keys, key), inputs.scale,
                                              pair_bias.fragments[patch], tiles.mask_bias + key);
      const Patch weight_grads = output_grads.dot(tiles.values, key);
      Patch::each([&](int i) {
        const int query = row + Patch::row_of(i);
        grads[patch][i] += probability_of(scores[i], statistics, query) *
                           (weight_grads[i] - statistics.delta[query]);
      });
    });
  });

  float* sums = call.pair_grad_parts + (matrix * inputs.tokens * inputs.tokens);
  unrolled<kPatchesInTile>([&](int patch) {
    Patch::each([&](int i) {
      const int query = first_query + Patch::row_of(i);
      const int key = first_key + (patch * kFragment) + Patch::column_of(i);
      if (query >= inputs.tokens || key >= inputs.tokens) return;
      sums[(int64_t{query} * inputs.tokens) + key] = grads[patch][i];
    });
  });
}

}  // namespace ds_jit::evoformer
