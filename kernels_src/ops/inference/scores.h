// Applies masks, ALiBi and local windows to attention scores, for the softmax and decoding kernels.
#pragma once

#include "kernels_src/common/packet.h"
#include "kernels_src/ops/inference/arguments.h"

namespace ds_jit::inference {

// The keys that one query sees, and what is added to their scores.
template <class T>
struct Query {
  __forceinline__ Query(const Scoring& scoring, int64_t entry, int head, int query, int position,
                        int keys)
      : first(scoring.window > 0 ? max(position - scoring.window + 1, 0) : 0),
        end(scoring.causal ? min(position + 1, keys) : keys) {
    const auto row_of = [&](const ScoreBias& bias) {
      const int64_t start =
          (entry * bias.batch_stride) + (head * bias.head_stride) + (query * bias.query_stride);
      return bias.data == nullptr ? nullptr : static_cast<const T*>(bias.data) + start;
    };
    biases[0] = row_of(scoring.alibi);
    biases[1] = row_of(scoring.mask);
  }

  int first, end;
  const T* biases[2];
};

// Returns what a softmax should subtract from the scores, given their maximum. A query whose keys
// are all masked then gets zeros rather than NaN.
__forceinline__ float finite_peak(float peak) { return peak == -INFINITY ? 0 : peak; }

}  // namespace ds_jit::inference
