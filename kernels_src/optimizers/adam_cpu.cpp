#include "adam_rule.h"
#include "cpu_strips.h"
#include "tensor_table.h"

namespace ds_jit::optimizers {

// One index is one tile. With a Copy type, the new weights are also written in that type.
template <class Weight, class Moment, class... Copy>
DS_JIT_KERNEL adam(int64_t index, const TensorTable<4 + sizeof...(Copy)>& table, AdamStep step) {
  using StoredWeight = typename Stored<Weight, Moment>::type;
  using StoredMoment = typename Stored<Moment, Weight>::type;
  const auto tile = table.tile(static_cast<int>(index));
  const auto* gradients = table.template elements<StoredWeight>(tile, kGradient);
  auto* weights = table.template elements<StoredWeight>(tile, kWeight);
  auto* first_moments = table.template elements<StoredMoment>(tile, kFirstMoment);
  auto* second_moments = table.template elements<StoredMoment>(tile, kSecondMoment);

  const auto update = [&](int i) __attribute__((always_inline)) {
    adam_update(step, gradients[i], weights[i], first_moments[i], second_moments[i]);
    ((table.template elements<Copy>(tile, kWeightCopy)[i] = weights[i]), ...);
  };
  for_each_element(tile.length, update, gradients, weights, first_moments, second_moments);
}

}  // namespace ds_jit::optimizers
