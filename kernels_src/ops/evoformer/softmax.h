// Defines the arithmetic from dot products to probabilities, which every kernel must do alike.
#pragma once

#include "kernels_src/common/exponential.h"
#include "kernels_src/ops/evoformer/patch.h"

namespace ds_jit::evoformer {

// `mask_bias` takes the index of an element. The fused multiply-add is spelled out because, beside
// a large bias, another rounding in one kernel would change a probability by orders of magnitude.
template <class T, class MaskBias>
__forceinline__ Patch scores_of(const Patch& dots, float scale, const LeftFragment& pair_bias,
                                const MaskBias& mask_bias) {
  const Patch pair = Patch::widened<T>(pair_bias);
  return Patch::of([&](int i) { return fmaf(dots[i], scale, pair[i] + mask_bias(i)); });
}

// For a patch whose columns are keys, of which `mask_bias` points to the first.
template <class T>
__forceinline__ Patch scores_by_query(const Patch& dots, float scale, const LeftFragment& pair_bias,
                                      const float* mask_bias) {
  return scores_of<T>(dots, scale, pair_bias,
                      [&](int i) { return mask_bias[Patch::column_of(i)]; });
}

// exp(score - offset) / 2^remainder. The subtraction comes first, since both may be near -1e9.
__forceinline__ float weight_of(float score, float offset, float remainder = 0) {
  constexpr float kLog2E = 1.44269504F;
  return gpu::power_of_two(fmaf(score - offset, kLog2E, -remainder));
}

__forceinline__ float probability_of(float score, const QueryStatistics& statistics, int query) {
  return weight_of(score, statistics.log_sum_exp[query], statistics.remainder[query]);
}

// A query whose scores are all -inf has a total of zero. Its output and gradients are zeros.
__forceinline__ float inverse_of(float total) { return total == 0 ? 0 : __fdividef(1, total); }

}  // namespace ds_jit::evoformer
