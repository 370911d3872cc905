// Computes self-attention with the KV cache, for both prompts and decoding.
#pragma once

#include "runtime/ops/inference/heads.h"
#include "runtime/ops/inference/kv_cache.h"
#include "runtime/ops/inference/scores.h"

namespace ds_jit::runtime::inference {

struct Attention {
  int layer;
  int heads;
  int kv_heads;
  Rotary rotary;
  float scale;
  ScoreRules rules;
};

// `qkv` is [batch, tokens, (heads + 2 * kv_heads) * size]. Adds its keys and values to the cache,
// and returns the context, [batch, tokens, heads * size], with views of all the keys and values.
Qkv attend(Host& host, KvCache& cache, const Array& qkv, const Attention& attention);

}  // namespace ds_jit::runtime::inference
