#pragma once

#include "runtime/inference/heads.h"
#include "runtime/inference/kv_cache.h"
#include "runtime/inference/scores.h"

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
Qkv attend(Framework& framework, KvCache& cache, const Array& qkv, const Attention& attention);

}  // namespace ds_jit::runtime::inference
