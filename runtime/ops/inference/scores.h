// Computes attention scores and their softmax, with masks, ALiBi and local windows.
#pragma once

#include <cstdint>

#include "kernels_src/ops/inference/arguments.h"
#include "runtime/op_support/operands.h"

namespace ds_jit::runtime::inference {

using namespace ds_jit::inference;

// The masks and biases that are applied to the attention scores before the softmax.
struct ScoreRules {
  // [batch, keys], [batch, queries, keys] or all four axes. Axes of size 1 are broadcast.
  Array mask;
  Array alibi;  // [batch * heads * ranks, 1, keys]
  bool causal = false;
  bool local = false;
  int window = 0;
  int first_head = 0;  // The index of this rank's first head in `alibi`.
  int ranks = 1;

  [[nodiscard]] bool has_mask() const;
};

// The rules, checked against scores of [batch, heads, queries, keys].
class Scores {
 public:
  Scores(const Operands& operands, const ScoreRules& rules, const Extents& shape);

  [[nodiscard]] Scoring scoring(float scale) const;

  // Works in place. `rows` is a contiguous range of the scores' rows, which may be padded.
  void softmax(const Array& rows, std::int64_t first_row, float scale) const;

  // Computes attention on batches of matrices. The rows of `queries` and `output` are in the same
  // order as the rows of the scores. It works in chunks, so that the scores take a bounded amount
  // of memory.
  void attend(const Array& queries, const Array& keys, const Array& values, float scale,
              const Array& output) const;

 private:
  Host& host_;
  Extents shape_;
  Array mask_, alibi_;  // Viewed with four axes.
  int window_;
  bool causal_;
};

// In place, if the scores are contiguous.
Array softmax(Host& host, const Array& scores, const ScoreRules& rules, float scale);

// Attention without a cache. Though shaped [batch, tokens, hidden], the query and the value hold
// [batch, heads, tokens, size], and the key holds [batch, heads, size, tokens].
Array attend_to_given(Host& host, const Array& query, const Array& key, const Array& value,
                      int heads, const ScoreRules& rules, float scale);

}  // namespace ds_jit::runtime::inference
