#include "runtime/ops/inference/scores.h"

#include "base/error.h"
#include "runtime/op_support/cublas.h"
#include "runtime/op_support/geometry.h"
#include "runtime/ops/inference/heads.h"
#include "runtime/ops/inference/ops.h"

namespace ds_jit::runtime::inference {
namespace {

const ShippedKernel softmax_kernel({.file = "ops/inference/softmax.cu",
                                    .function = "inference::softmax",
                                    .variants = each_of(kFloatTypes),
                                    .ops = {&transformer_inference}});

constexpr std::int64_t kMaxScoreBytes = 256 << 20;

// DeepSpeed says "none" with fewer than two dimensions.
bool is_given(const Array& bias) { return bias.rank() >= 2; }

Array mask_for(const Operands& operands, const Array& given, const Extents& scores) {
  if (!is_given(given)) return {};
  operands.check(given, "attn_mask");
  Array mask = given.strides[-1] == 1 ? given : operands.contiguous(given, "attn_mask");
  while (mask.rank() < 4) mask = mask.repeated(0, 1);
  bool fits = mask.rank() == 4 && mask.columns() >= scores[3];
  for (int axis = 0; axis < 3; ++axis) {
    fits = fits && (mask.shape[axis] == 1 || mask.shape[axis] == scores[axis]);
    if (mask.shape[axis] == 1) mask.strides[axis] = 0;
  }
  if (!fits) {
    fail<ValueError>(
        "attn_mask has the shape {}, and the scores are [batch, heads, queries, keys] = {}; give a "
        "mask that covers them, and call reset_cache() before a prompt of one token",
        given.shape.text(), scores.text());
  }
  return mask;
}

Array alibi_for(const Operands& operands, const ScoreRules& rules, const Extents& scores) {
  if (!is_given(rules.alibi)) return {};
  const Array alibi = operands.contiguous(rules.alibi, "alibi");
  const std::int64_t heads = scores[1] * require_between(rules.ranks, "mp_size", 1);
  if (alibi.rows() != scores[0] * heads || alibi.columns() < scores[3]) {
    fail<ValueError>("alibi has the shape {}; give it [{}, 1, {}]", alibi.shape.text(),
                     scores[0] * heads, scores[3]);
  }
  require_between(rules.first_head, "head_offset", 0, heads - scores[1]);
  return alibi.reshaped({scores[0], heads, alibi.columns()})
      .narrowed(1, rules.first_head, scores[1])
      .repeated(1, 1);
}

ScoreBias bias_of(const Array& array) {
  return {array.data, array.strides[0], array.strides[1], array.strides[2]};
}

}  // namespace

bool ScoreRules::has_mask() const { return is_given(mask); }

Scores::Scores(const Operands& operands, const ScoreRules& rules, const Extents& shape)
    : host_(operands.host()),
      shape_(shape),
      mask_(mask_for(operands, rules.mask, shape)),
      alibi_(alibi_for(operands, rules, shape)),
      window_(rules.local ? require_between(rules.window, "window_size", 1) : 0),
      causal_(rules.causal) {
  for (const std::int64_t extent : shape.all()) require_between(extent, "an axis of the scores", 0);
}

Scoring Scores::scoring(float scale) const {
  return {scale, bias_of(mask_), bias_of(alibi_), window_, causal_};
}

void Scores::softmax(const Array& rows, std::int64_t first_row, float scale) const {
  const Softmax arguments{.matrix = matrix_of(rows.rows(), rows.columns(), rows.dtype, {rows.data}),
                          .scores = rows.data,
                          .first_row = first_row,
                          .heads = static_cast<int>(shape_[1]),
                          .queries = static_cast<int>(shape_[2]),
                          .keys = static_cast<int>(shape_[3]),
                          .scoring = scoring(scale)};
  launch(host_, softmax_kernel, rows, by_rows(arguments.matrix, rows.dtype), arguments);
}

void Scores::attend(const Array& queries, const Array& keys, const Array& values, float scale,
                    const Array& output) const {
  if (output.size() == 0) return;
  const std::int64_t matrices = queries.shape[0];
  const std::int64_t rows = queries.shape[1];
  const std::int64_t pitch = round_up(shape_[3], lanes_of(queries.dtype));
  const std::int64_t most_rows =
      std::max<std::int64_t>(kMaxScoreBytes / (pitch * queries.element_bytes()), 1);
  const std::int64_t height = std::min(rows, most_rows);
  const std::int64_t depth = std::min(matrices, most_rows / height);
  const Array scratch = host_.empty({depth, height, pitch}, queries);

  for (std::int64_t matrix = 0; matrix < matrices; matrix += depth) {
    const std::int64_t count = std::min(depth, matrices - matrix);
    for (std::int64_t row = 0; row < rows; row += height) {
      const std::int64_t taken = std::min(height, rows - row);
      const auto piece_of = [&](const Array& all) {
        return all.narrowed(0, matrix, count).narrowed(1, row, taken);
      };
      const Array padded = scratch.reshaped({count, taken, pitch});
      const Array scores = padded.narrowed(2, 0, shape_[3]);
      // Scaled in the product, so that float16 scores do not overflow first.
      multiply(host_, piece_of(queries), keys.narrowed(0, matrix, count).transposed(1, 2), scale,
               scores);
      softmax(padded, (matrix * rows) + row, 1);
      multiply(host_, scores, values.narrowed(0, matrix, count), 1, piece_of(output));
    }
  }
}

Array softmax(Host& host, const Array& scores, const ScoreRules& rules, float scale) {
  const Operands operands(host, scores, "attn_scores");
  require_rank(scores, "attn_scores", 4, "[batch, heads, queries, keys]");
  operands.check_writable(scores, "attn_scores");
  Array rows = operands.contiguous(scores, "attn_scores");
  Scores(operands, rules, scores.shape).softmax(rows, 0, scale);
  operands.finish_writing(rows, rows);
  return rows;
}

Array attend_to_given(Host& host, const Array& query, const Array& key, const Array& value,
                      int heads, const ScoreRules& rules, float scale) {
  const Operands operands(host, query, "query");
  const Extents shape = as_heads(query, "query", heads).shape;
  const std::int64_t keys = as_heads(value, "prev_value", heads).shape[2];
  const std::int64_t matrices = shape[0] * heads;
  const Extents given = query.shape.with(1, require_between(keys, "the number of keys", 1));
  Array output = operands.empty(shape);
  Scores(operands, rules, shape.with(3, keys))
      .attend(operands.contiguous(query, "query").reshaped({matrices, shape[2], shape[3]}),
              operands.with_size(key, "prev_key", given.product())
                  .reshaped({matrices, shape[3], keys})
                  .transposed(1, 2),
              operands.with_shape(value, "prev_value", given).reshaped({matrices, keys, shape[3]}),
              scale, output.reshaped({matrices, shape[2], shape[3]}));
  return output;
}

}  // namespace ds_jit::runtime::inference
