// Keeps the softmax-weighted sum of the values for 16 queries, while the keys arrive in pieces.
#pragma once

#include "kernels_src/common/exponential.h"
#include "kernels_src/common/fragments.h"
#include "kernels_src/common/rows.h"

namespace ds_jit::ragged {

// A lane has parts of two rows, the upper and the lower, which `half` tells apart.
template <int Head>
class OnlineSoftmax {
 public:
  // Turns the scores into weights, and rescales what was summed before to match them. `scale`
  // must be positive.
  template <int Blocks>
  __forceinline__ void weigh(gpu::Sums (&scores)[Blocks], float scale) {
    gpu::unrolled<2>([&](int half) {
      float largest = -INFINITY;
      each_in_row(scores, half, [&](float score) { largest = fmaxf(largest, score); });
      largest = fmaxf(largest_[half], scale * gpu::across_lanes(largest, 1, 4, gpu::Largest()));
      const float correction = gpu::power_of_two(largest_[half] - largest);
      largest_[half] = largest;
      total_[half] *= correction;
      each_in_row(sums, half, [&](float& sum) { sum *= correction; });
      each_in_row(scores, half, [&](float& score) {
        score = gpu::power_of_two((score * scale) - largest);
        total_[half] += score;
      });
    });
  }

  // Divides the sums by the total of their weights.
  __forceinline__ void finish() {
    gpu::unrolled<2>([&](int half) {
      total_[half] = gpu::across_lanes(total_[half], 1, 4, gpu::Sum());
      const float inverse = 1 / total_[half];
      each_in_row(sums, half, [&](float& sum) { sum *= inverse; });
    });
  }

  // The base-2 logarithm of the softmax's denominator. It is known after `finish`.
  __forceinline__ float log_total(int half) const { return largest_[half] + log2f(total_[half]); }

  gpu::Sums sums[Head / 8] = {};

 private:
  template <int Blocks, class Visit>
  static __forceinline__ void each_in_row(gpu::Sums (&blocks)[Blocks], int half,
                                          const Visit& visit) {
    gpu::unrolled<2 * Blocks>([&](int i) { visit(blocks[i / 2][(2 * half) + (i % 2)]); });
  }

  // It is finite, since a row's first keys may all be masked, and infinities cannot be subtracted.
  static constexpr float kBelowAnyScore = -3e38F;

  float largest_[2] = {kBelowAnyScore, kBelowAnyScore};
  float total_[2] = {};
};

}  // namespace ds_jit::ragged
