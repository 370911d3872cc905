// Computes attention with an online softmax. A block has a tile of queries.

#include "kernels_src/ops/evoformer/softmax.h"
#include "kernels_src/ops/evoformer/vectors.h"

namespace ds_jit::evoformer {

// The softmax of a lane's two rows, over the keys so far.
struct RunningSoftmax {
  // The lowest float rather than -inf, so that subtracting it from a masked score gives no NaN.
  static constexpr float kNoPeak = -3.40282347e38F;

  // Turns the scores into weights, and rescales what earlier weights have added to the sums.
  template <class Sums>
  __forceinline__ void weigh(Patch (&scores)[kPatchesInTile], Sums& sums) {
    const auto each_score = [&](const auto& visit) {
      unrolled<kPatchesInTile>([&](int patch) {
        Patch::each([&](int i) { visit(scores[patch][i], Patch::side_of(i)); });
      });
    };
    float highest[2] = {peaks[0], peaks[1]};
    each_score([&](float score, int side) { highest[side] = fmaxf(highest[side], score); });

    float decays[2];
    unrolled<2>([&](int side) {
      const float peak = max_along_row(highest[side]);
      decays[side] = weight_of(peaks[side], peak);
      peaks[side] = peak;
      totals[side] *= decays[side];
    });
    sums.scale(decays);

    each_score([&](float& score, int side) {
      score = weight_of(score, peaks[side]);
      totals[side] += score;
    });
  }

  float peaks[2] = {kNoPeak, kNoPeak};
  float totals[2] = {};  // Of this lane's columns only.
};

template <class T, int HeadSize>
__global__ void __launch_bounds__(kThreads, kResidentBlocks<HeadSize>) attend(const Forward call) {
  const Inputs& inputs = call.inputs;
  const auto work = HeadTile<T>::of_block(inputs);
  const Head<T>& head = work.head;
  const int row = warp_row();
  const int first_query = (work.tile * kTile) + row;
  const Vectors<T, HeadSize> queries(head.of(inputs.queries).from(first_query));

  RunningSoftmax softmax;
  WeightedSums<T, HeadSize> output{};
  const auto attend_to = [&](const KeyTiles<T, HeadSize>& tiles, const PairTile<T>& pair) {
    Patch scores[kPatchesInTile];
    unrolled<kPatchesInTile>([&](int patch) {
      const int key = patch * kFragment;
      scores[patch] = scores_by_query<T>(queries.dot(tiles.keys, key), inputs.scale,
                                         pair.by_query(inputs, row, key), tiles.mask_bias + key);
    });
    softmax.weigh(scores, output);
    unrolled<kPatchesInTile>(
        [&](int patch) { output.add(scores[patch], tiles.values, patch * kFragment); });
  };
  stream_keys<HeadSize>(head, work.tile, attend_to);

  float inverses[2];
  unrolled<2>([&](int side) {
    const float total = sum_along_row(softmax.totals[side]);
    inverses[side] = inverse_of(total);

    const LogSumExp& saved = call.log_sum_exp;
    const int query = first_query + Patch::row_on(side);
    if (saved.data == nullptr || query >= saved.stride || !leads_row()) return;
    saved.data[(head.index() * saved.stride) + query] =
        total == 0 || query >= inputs.tokens ? INFINITY : softmax.peaks[side] + logf(total);
  });
  output.scale(inverses);
  output.store(head.of(call.output).from(first_query));
}

}  // namespace ds_jit::evoformer
