// Implements the body of the CPU optimizer kernels, in which each index updates one tile of a
// tensor.
#pragma once

#include "kernels_src/ops/optimizers/cpu_strips.h"
#include "kernels_src/ops/optimizers/rounding.h"
#include "kernels_src/ops/optimizers/rules.h"
#include "kernels_src/ops/optimizers/tensor_table.h"

namespace ds_jit::optimizers {

template <class Rule, class... Copy>
using TableFor = TensorTable<kFirstMoment + Rule::kMoments + sizeof...(Copy)>;

template <class Rule, class Rounding, class Weight, class Moment, class... Copy>
DS_JIT_DETAIL_INLINE void update_tile(int64_t index, const TableFor<Rule, Copy...>& table,
                                      const Step& step) {
  using StoredWeight = typename Stored<Weight, Moment>::type;
  using StoredMoment = typename Stored<Moment, Weight>::type;
  constexpr int kMoments = Rule::kMoments;
  if (is_skipped(step)) return;
  const auto tile = table.tile(static_cast<int>(index));
  const Rule rule(step, table.counters[tile.row]);
  Rounding rounding(table, tile);
  unscale(table.template elements<Weight>(tile, kGradient), tile.length, step.loss_scale);

  const auto* gradients = table.template elements<StoredWeight>(tile, kGradient);
  auto* weights = table.template elements<StoredWeight>(tile, kWeight);
  StoredMoment* moments[kMoments];
  for (int m = 0; m < kMoments; ++m) {
    moments[m] = table.template elements<StoredMoment>(tile, kFirstMoment + m);
  }

  const auto prefetch = [&](int i) __attribute__((always_inline)) {
    prefetch_strips(gradients + i, weights + i);
    for (const StoredMoment* moment : moments) prefetch_strips(moment + i);
  };
  const auto update = [&](int i) __attribute__((always_inline)) {
    float weight = weights[i];
    float values[kMoments];
#pragma unroll
    for (int m = 0; m < kMoments; ++m) values[m] = moments[m][i];
    rule(gradients[i], weight, values);
    rounding.store(weights[i], weight, kWeight);
#pragma unroll
    for (int m = 0; m < kMoments; ++m) rounding.store(moments[m][i], values[m], kFirstMoment + m);
    ((table.template elements<Copy>(tile, kFirstMoment + kMoments)[i] = weight), ...);
    rounding.skip(1);
  };
  for_each_element(tile.length, prefetch, update);
}

}  // namespace ds_jit::optimizers
