#include "runtime/ops/inference/attention.h"

#include <bit>

#include "base/error.h"
#include "runtime/op_support/copy.h"
#include "runtime/op_support/geometry.h"
#include "runtime/ops/inference/ops.h"

namespace ds_jit::runtime::inference {
namespace {

const ShippedKernel decode_kernel({.file = "ops/inference/decode.cu",
                                   .function = "inference::decode",
                                   .variants = each_of(kFloatTypes),
                                   .ops = {&transformer_inference}});

// One call's arrays. Each has the axes [batch, heads, tokens, size].
struct Step {
  Host& host;
  const Attention& attention;
  const Scores& scores;
  const KvCache::Layer& layer;
  Array parts;  // The heads of the queries, keys and values, one after another.
  Array context;

  void decode() const;
  void read_prompt() const;
};

void Step::decode() const {
  const Extents& cached = layer.memory.shape;
  const auto packets = static_cast<unsigned>(cached[4] / kDecodeLanes);
  const Decoding decoding{.qkv = parts.data,
                          .keys = layer.memory.data,
                          .values = layer.memory.at(1).data,
                          .output = context.data,
                          .heads = attention.heads,
                          .kv_heads = attention.kv_heads,
                          .head_size = static_cast<int>(layer.head_size),
                          .padded_size = static_cast<int>(cached[4]),
                          .capacity = static_cast<int>(cached[3]),
                          .position = static_cast<int>(layer.tokens - 1),
                          .threads_per_key = static_cast<int>(std::bit_ceil(packets)),
                          .rotary = attention.rotary,
                          .scoring = scores.scoring(attention.scale)};
  launch(host, decode_kernel, parts, in_blocks(parts.shape[0] * attention.heads, kDecodeThreads),
         decoding);
}

void Step::read_prompt() const {
  const int heads = attention.heads;
  const int kv_heads = attention.kv_heads;
  const std::int64_t matrices = parts.shape[0] * kv_heads;
  const Array fresh = parts.narrowed(1, heads, std::int64_t{2} * kv_heads).split(1, 2, kv_heads);
  copy(host, fresh.transposed(0, 1), layer.memory.narrowed(3, 0, layer.tokens));
  rotate(host, layer.keys_and_values()[0], attention.rotary, 0);
  const Array cached =
      layer.memory.reshaped({2, matrices, layer.memory.shape[3], layer.memory.columns()})
          .narrowed(2, 0, layer.tokens)
          .narrowed(3, 0, layer.head_size);

  // The heads of one batch entry are evenly spaced matrices where they lie. Otherwise they are
  // gathered, and those that share their keys make one matrix.
  const bool evenly_spaced = matrices == heads && heads == kv_heads;
  const auto as_matrices = [&](const Array& array) {
    if (evenly_spaced) return array.at(0);
    return array.reshaped({matrices, heads / kv_heads * layer.tokens, layer.head_size});
  };
  Array queries = parts.narrowed(1, 0, heads);
  if (!evenly_spaced || attention.rotary.size > 0) {
    queries = host.empty(context.shape, context);
    copy(host, parts.narrowed(1, 0, heads), queries);
    rotate(host, queries, attention.rotary, 0);
  }
  const Array output = evenly_spaced ? context : host.empty(context.shape, context);
  scores.attend(as_matrices(queries), cached.at(0), cached.at(1), attention.scale,
                as_matrices(output));
  if (!evenly_spaced) copy(host, output, context);
}

// An encoder never resets the cache, so its input of one token would attend to the last input.
void refuse_encoders_token(const KvCache::Layer* before, const ScoreRules& rules) {
  if (before == nullptr || before->is_causal || rules.causal || rules.has_mask()) return;
  fail<ValueError>(
      "a single token follows a call that was not triangular, so it may be a new input or continue "
      "the last one; call reset_cache() first, or pass an attn_mask that covers the cached keys");
}

}  // namespace

Qkv attend(Host& host, KvCache& cache, const Array& qkv, const Attention& attention) {
  const Operands operands(host, qkv, "query_key_value");
  const std::int64_t heads = require_between(attention.heads, "heads", 1);
  const std::int64_t kv_heads = attention.kv_heads;
  if (heads % kv_heads != 0) {
    fail<ValueError>("num_kv is {}; give a divisor of the {} heads", kv_heads, heads);
  }
  const Array parts = as_heads(operands.contiguous(qkv, "query_key_value"), "query_key_value",
                               heads + (2 * kv_heads));
  const int size = require_between(parts.columns(), "the head size", 1, kMaxHeadSize);
  check_rotary(attention.rotary, size);

  const Array keys = parts.narrowed(1, heads, kv_heads);
  refuse_encoders_token(cache.continued_by(attention.layer, keys), attention.rules);
  const std::int64_t batch = qkv.shape[0];
  const std::int64_t tokens = qkv.shape[1];
  const Scores scores(operands, attention.rules,
                      {batch, heads, tokens, cache.tokens_after(attention.layer, keys)});
  KvCache::Layer layer = cache.extended(host, attention.layer, keys);
  layer.is_causal = layer.is_causal || attention.rules.causal;
  const Array context = operands.empty({batch, tokens, heads * size});
  const Step step{host, attention, scores, layer, parts, as_heads(context, "context", heads)};
  tokens == 1 ? step.decode() : step.read_prompt();

  cache.store(attention.layer, layer);
  const auto [all_keys, all_values] = layer.keys_and_values();
  return {context, all_keys, all_values};
}

}  // namespace ds_jit::runtime::inference
