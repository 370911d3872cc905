// Computes the gradients of the keys and values, and each head's part of the mask bias's. A block
// has a tile of keys, so the rows of its patches are keys and their columns are queries.

#include "kernels_src/ops/evoformer/softmax.h"
#include "kernels_src/ops/evoformer/vectors.h"

namespace ds_jit::evoformer {

template <class T, int HeadSize>
__global__ void __launch_bounds__(kThreads, kResidentBlocks<HeadSize>)
    key_value_grad(const Backward call) {
  const Inputs& inputs = call.inputs;
  const auto work = HeadTile<T>::of_block(inputs);
  const Head<T>& head = work.head;
  const int row = warp_row();
  const int first_key = (work.tile * kTile) + row;
  const Vectors<T, HeadSize> keys(head.of(inputs.keys).from(first_key));
  const Vectors<T, HeadSize> values(head.of(inputs.values).from(first_key));
  const float mask_biases[2] = {head.mask_bias()[first_key + Patch::row_on(0)],
                                head.mask_bias()[first_key + Patch::row_on(1)]};

  struct Stage {
    QueryTiles<T, HeadSize> query_tiles;
    PairTile<T> pair;
  };
  const auto fill = [&](Stage& stage, int query_tile) {
    stage.query_tiles.start(head, query_tile, call);
    stage.pair.start(head, query_tile, work.tile);
  };

  WeightedSums<T, HeadSize> key_grads{};
  WeightedSums<T, HeadSize> value_grads{};
  float mask_grads[2] = {};
  stream<Stage>(inputs.tiles, fill, [&](const Stage& stage) {
    const QueryTiles<T, HeadSize>& tiles = stage.query_tiles;
    unrolled<kPatchesInTile>([&](int patch) {
      const int query = patch * kFragment;
      const Patch scores = scores_of<T>(keys.dot(tiles.queries, query), inputs.scale,
                                        stage.pair.by_key(inputs, query, row),
                                        [&](int i) { return mask_biases[Patch::side_of(i)]; });
      const Patch weight_grads = values.dot(tiles.output_grads, query);
      Patch weights;
      Patch score_grads;
      Patch::each([&](int i) {
        const int column = query + Patch::column_of(i);
        weights[i] = probability_of(scores[i], tiles.statistics, column);
        score_grads[i] = weights[i] * (weight_grads[i] - tiles.statistics.delta[column]);
        mask_grads[Patch::side_of(i)] += score_grads[i];
      });
      value_grads.add(weights, tiles.output_grads, query);
      key_grads.add(score_grads, tiles.queries, query);
    });
  });

  key_grads.scale({inputs.scale, inputs.scale});
  key_grads.store(head.of(call.key_grad).from(first_key));
  value_grads.store(head.of(call.value_grad).from(first_key));

  if (call.mask_grad_parts == nullptr) return;
  unrolled<2>([&](int side) {
    const float sum = sum_along_row(mask_grads[side]);
    const int key = first_key + Patch::row_on(side);
    if (key >= inputs.tokens || !leads_row()) return;
    call.mask_grad_parts[(head.index() * inputs.tokens) + key] = sum;
  });
}

}  // namespace ds_jit::evoformer
