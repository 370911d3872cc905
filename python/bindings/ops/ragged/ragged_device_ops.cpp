#include "python/bindings/core/op_binding.h"
#include "python/bindings/torch/arrays.h"
#include "runtime/ops/ragged/attention.h"
#include "runtime/ops/ragged/ops.h"
#include "runtime/ops/ragged/paged_cache.h"
#include "runtime/ops/ragged/routing.h"
#include "runtime/ops/ragged/tokens.h"

namespace ds_jit::python::ragged {
namespace {

using namespace runtime::ragged;
using In = const Array&;

// Several functions end with these four.
std::string with_batch(std::string_view start) {
  return format_text("{}, batch_metadata, seq_metadata, tokens_to_seq, kv_ptrs, /)", start);
}

void define_token_functions(py::module_& op) {
  define(op,
         with_batch("ragged_embed(embedded_tokens, input_ids, embedding_weight, "
                    "position_embedding_weight, pos_embed_offset"),
         [](In output, In ids, In words, In positions, int offset, In size, In sequences,
            In sequence_of_token, In page_tables) {
           embed(torch_host(), output, ids, words, positions, offset,
                 {size, sequences, sequence_of_token, page_tables});
         });
  define(op, "gather_for_logits(final_token_acts, all_acts, batch_metadata, seq_metadata, /)",
         [](In output, In tokens, In size, In sequences) {
           gather_last_tokens(torch_host(), output, tokens, {size, sequences});
         });
}

void define_cache_functions(py::module_& op) {
  define(
      op, with_batch("linear_kv_copy(kv_cache, q, k, v"),
      [](In cache, In q, In k, In v, In size, In sequences, In sequence_of_token, In page_tables) {
        append(torch_host(), cache, {q, k, v}, {size, sequences, sequence_of_token, page_tables});
      });
  define(op, with_batch("kv_rotary_embeddings(kv_cache, q, k, v, rotary_dim, theta_base"),
         [](In cache, In q, In k, In v, std::int64_t rotary_size, float theta, In size,
            In sequences, In sequence_of_token, In page_tables) {
           append_rotated(torch_host(), cache, {q, k, v},
                          {size, sequences, sequence_of_token, page_tables}, rotary_size, theta);
         });
  define(op, with_batch("kv_trained_rotary_embeddings(kv_cache, q, k, v, inv_freq"),
         [](In cache, In q, In k, In v, In frequencies, In size, In sequences, In sequence_of_token,
            In page_tables) {
           append_rotated(torch_host(), cache, {q, k, v},
                          {size, sequences, sequence_of_token, page_tables}, frequencies);
         });
}

void define_attention_functions(py::module_& op) {
  define(
      op,
      "build_atoms(atoms, batch_metadata, seq_metadata, kv_ptrs, q_block_size, kv_block_size, /)",
      [](In atoms, In size, In sequences, In page_tables, std::int64_t tokens_in_atom,
         std::int64_t page_size) {
        return build_atoms(torch_host(), atoms, {size, sequences, {}, page_tables}, tokens_in_atom,
                           page_size);
      });
  define(
      op,
      "flash_attn_by_atoms(out, q, k, v, attention_atoms, softmax_scale, is_causal, window=0, /)",
      on_torch(attend));
}

void define_routing_functions(py::module_& op) {
  define(op, "top_k_gating(expert_counts, scores, assignments, offsets, logits, batch_metadata, /)",
         on_torch(choose_experts));
  define(op,
         "moe_scatter(moe_input, expert_count_cumsums, mapped_slots, activations, expert_counts, "
         "assignments, offsets, /)",
         on_torch(scatter_to_experts));
  define(op,
         "moe_gather(layer_output, moe_output, scores, mapped_slots, expert_counts, "
         "normalize_scales, /)",
         on_torch(gather_from_experts));
}

const OpBinding ragged_device_ops_binding(device_op, [](py::module_& op) {
  define_token_functions(op);
  define_cache_functions(op);
  define_attention_functions(op);
  define_routing_functions(op);
});

}  // namespace
}  // namespace ds_jit::python::ragged
