#include "runtime/ops/inference/attention.h"

#include "python/bindings/ops/inference/inference.h"

namespace ds_jit::python::inference {
namespace {

using namespace runtime::inference;
using In = const Array&;

KvCache& kv_cache() {
  static auto* const cache = new KvCache;  // Never destroyed: Python may be gone by then.
  return *cache;
}

// DeepSpeed 0.15.2 added three arguments, which only its fallback reads.
Qkv softmax_context(In qkv, In mask, int rotary_dim, bool rotate_half, bool rotate_every_two,
                    int heads, int kv_heads, float norm_factor, bool causal, bool local, int window,
                    bool /*no_masking*/, int layer, int /*layers*/, In alibi, float theta) {
  const bool rotates = rotary_dim > 0 && (rotate_half || rotate_every_two);
  return attend(torch_host(), kv_cache(), qkv,
                {.layer = layer,
                 .heads = heads,
                 .kv_heads = kv_heads > 0 ? kv_heads : heads,
                 .rotary = {rotates ? rotary_dim : 0, rotate_half, theta},
                 .scale = norm_factor * norm_factor,
                 .rules = {mask, alibi, causal, local, window}});
}

Qkv softmax_context_int8(In query, In key, In /*new_key*/, In mask, In value, In new_value,
                         int heads, float scale, bool /*merging*/, bool causal, bool local,
                         int window, bool /*no_masking*/) {
  const ScoreRules rules{mask, {}, causal && new_value.rank() < 2, local, window};
  return {attend_to_given(torch_host(), query, key, value, heads, rules, scale), key, value};
}

Array masked_softmax(In scores, In mask, In alibi, bool causal, bool /*recompute*/, bool local,
                     int window, bool /*async_op*/, float scale, int first_head, int ranks) {
  return softmax(torch_host(), scores, {mask, alibi, causal, local, window, first_head, ranks},
                 scale);
}

void define_heads(py::module_& op) {
  define(op,
         "apply_rotary_pos_emb(query, key, rotary_dim, offset, heads, rotate_half, rope_theta, /)",
         [](In query, In key, int size, int offset, int heads, bool in_halves, float theta) {
           return apply_rotary(torch_host(), query, key, {size, in_halves, theta}, offset, heads);
         });
  define_for_each_dtype(op, "add_padding(query, key, value, /)", [](In query, In key, In value) {
    return pad_heads(torch_host(), {query, key, value});
  });
  define_for_each_dtype(op, "pad_transform(query, key, value, heads, add_padding, /)",
                        [](In query, In key, In value, int heads, bool pad) {
                          return split_heads(torch_host(), {query, key, value}, heads, pad);
                        });
}

// There is no workspace: tensors come from torch, and the cache grows as it is used.
void define_workspace(py::module_& op) {
  define_for_each_dtype(op, "allocate_workspace(*ignored)", [] {});
  define(op, "retake_workspace()", [] { return true; });
  define(op, "release_workspace()", [] { kv_cache().reset(); });
  define(op, "reset_cache()", [] { kv_cache().reset(); });
  define(op, "_forget_layer(layer_id)", [](int layer) { kv_cache().forget(layer); });
  define(op, "_keys_of_layer(layer_id)", [](int layer) { return kv_cache().keys_of(layer); });
  define_for_each_dtype(op, "repeat_kv_cache(source_batch_size, repeats, /)",
                        [](std::int64_t batch, std::int64_t count) {
                          return kv_cache().repeat(torch_host(), batch, count);
                        });
}

}  // namespace

void define_attention(py::module_& op) {
  define_for_each_dtype(
      op,
      "softmax(attn_scores, attn_mask, alibi, triangular, recompute, local_attention, window_size, "
      "async_op, layer_scale, head_offset, mp_size, /)",
      masked_softmax);
  define_for_each_dtype(
      op,
      "softmax_context(query_key_value, attn_mask, rotary_dim, rotate_half, rotate_every_two, "
      "heads, num_kv, norm_factor, triangular, local_attention, window_size, no_masking, layer_id, "
      "num_layers, alibi, rope_theta, /, *ignored)",
      softmax_context);
  define(op,
         "softmax_context_int8(query, prev_key, new_key, attn_mask, prev_value, new_value, heads, "
         "norm_factor, merging, triangular, local_attention, window_size, no_masking, /)",
         softmax_context_int8);
  define_heads(op);
  define_workspace(op);
}

}  // namespace ds_jit::python::inference
