// Computes the gradient of the queries, and the statistics that the other backward kernels need. A
// block has a tile of queries.

#include "kernels_src/ops/evoformer/softmax.h"
#include "kernels_src/ops/evoformer/vectors.h"

namespace ds_jit::evoformer {

// Sets the dot products of corresponding vectors, for the lane's two rows.
template <class T, int HeadSize>
__forceinline__ void dot_rows(const Vectors<T, HeadSize>& left, const Vectors<T, HeadSize>& right,
                              float (&dots)[2]) {
  dots[0] = dots[1] = 0;
  unrolled<HeadSize / kFragment>([&](int fragment) {
    const Patch a = Patch::widened<T>(left.fragments[fragment]);
    const Patch b = Patch::widened<T>(right.fragments[fragment]);
    Patch::each([&](int i) { dots[Patch::side_of(i)] += a[i] * b[i]; });
  });
  unrolled<2>([&](int side) { dots[side] = sum_along_row(dots[side]); });
}

template <class T, int HeadSize>
__global__ void __launch_bounds__(kThreads, kResidentBlocks<HeadSize>)
    query_grad(const Backward call) {
  const Inputs& inputs = call.inputs;
  const auto work = HeadTile<T>::of_block(inputs);
  const Head<T>& head = work.head;
  const int row = warp_row();
  const int first_query = (work.tile * kTile) + row;
  const auto own = [&](const void* tensor) {
    return Vectors<T, HeadSize>(head.of(tensor).from(first_query));
  };
  const auto queries = own(inputs.queries);
  const auto output_grads = own(call.output_grad);

  float deltas[2];
  dot_rows(own(call.output), output_grads, deltas);
  float log_sum_exps[2];
  unrolled<2>([&](int side) {
    const LogSumExp& saved = call.log_sum_exp;
    const int query = first_query + Patch::row_on(side);
    log_sum_exps[side] =
        query < inputs.tokens ? saved.data[(head.index() * saved.stride) + query] : INFINITY;
  });

  float totals[2] = {};  // They come to one, unless the log-sum-exp has a remainder.
  WeightedSums<T, HeadSize> grads{};
  const auto add_keys = [&](const KeyTiles<T, HeadSize>& tiles, const PairTile<T>& pair) {
    unrolled<kPatchesInTile>([&](int patch) {
      const int key = patch * kFragment;
      const Patch scores =
          scores_by_query<T>(queries.dot(tiles.keys, key), inputs.scale,
                             pair.by_query(inputs, row, key), tiles.mask_bias + key);
      const Patch weight_grads = output_grads.dot(tiles.values, key);
      const Patch score_grads = Patch::of([&](int i) {
        const int side = Patch::side_of(i);
        const float weight = weight_of(scores[i], log_sum_exps[side]);
        totals[side] += weight;
        return weight * (weight_grads[i] - deltas[side]);
      });
      grads.add(score_grads, tiles.keys, key);
    });
  };
  stream_keys<HeadSize>(head, work.tile, add_keys);

  QueryStatistics& statistics = call.statistics[blockIdx.x];
  float factors[2];
  unrolled<2>([&](int side) {
    const float total = sum_along_row(totals[side]);
    factors[side] = inputs.scale * inverse_of(total);
    if (!leads_row()) return;
    const int query = row + Patch::row_on(side);
    statistics.log_sum_exp[query] = log_sum_exps[side];
    statistics.remainder[query] = total == 0 ? 0 : log2f(total);
    statistics.delta[query] = deltas[side];
  });
  grads.scale(factors);
  grads.store(head.of(call.query_grad).from(first_query));
}

}  // namespace ds_jit::evoformer
