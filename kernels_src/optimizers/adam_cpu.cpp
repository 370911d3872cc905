#include "adam_rule.h"
#include "tensor_table.h"

namespace ds_jit::optimizers {

// One index is one tile. With a Copy type, the new weights are also written in that type.
template <class Weight, class Moment, class... Copy>
DS_JIT_KERNEL adam(int64_t index, const TensorTable<4 + sizeof...(Copy)>& table, AdamStep step) {
  const auto tile = table.tile(static_cast<int>(index));
  const auto* gradients = table.template elements<Weight>(tile, kGradient);
  auto* weights = table.template elements<Weight>(tile, kWeight);
  auto* first_moments = table.template elements<Moment>(tile, kFirstMoment);
  auto* second_moments = table.template elements<Moment>(tile, kSecondMoment);

  // The host has checked that the columns do not overlap.
#pragma clang loop vectorize(assume_safety) interleave(disable) unroll(disable)
  for (int i = 0; i < tile.length; ++i) {
    adam_update(step, gradients[i], weights[i], first_moments[i], second_moments[i]);
    ((table.template elements<Copy>(tile, kWeightCopy)[i] = weights[i]), ...);
  }
}

}  // namespace ds_jit::optimizers
