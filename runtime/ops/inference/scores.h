#pragma once

#include <cstdint>

#include "kernels_src/ops/inference/arguments.h"
#include "runtime/op_support/operands.h"

namespace ds_jit::runtime::inference {

using namespace ds_jit::inference;

// How products of queries and keys become the arguments of a softmax.
struct ScoreRules {
  Array mask;   // [batch, keys], [batch, queries, keys] or all four axes; an axis of 1 repeats.
  Array alibi;  // [batch * heads * ranks, 1, keys]
  bool causal = false;
  bool local = false;
  int window = 0;
  int first_head = 0;  // This rank's, in `alibi`.
  int ranks = 1;
};

// The rules, checked against scores of [batch, heads, queries, keys].
class Scores {
 public:
  Scores(const Operands& operands, const ScoreRules& rules, const Extents& shape);

  [[nodiscard]] Scoring scoring(float scale) const;

  // In place. `rows` is a contiguous run of the scores' rows, which may be padded.
  void softmax(const Array& rows, std::int64_t first_row, float scale) const;

  // Stacks of matrices, whose rows of queries and of output follow the scores' order. Goes in
  // pieces, so that the scores take a bounded amount of memory.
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
