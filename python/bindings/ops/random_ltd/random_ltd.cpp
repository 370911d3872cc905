#include "python/bindings/core/op_binding.h"
#include "python/bindings/torch/arrays.h"
#include "runtime/ops/random_ltd/tokens.h"

namespace ds_jit::python::random_ltd {
namespace {

namespace ltd = runtime::random_ltd;

const OpBinding random_ltd_binding(ltd::op, [](py::module_& op) {
  define(op, "token_sort_(indices, original_tokens, /)", on_torch(ltd::sort_tokens));
  define(op, "token_gather(activations, sorted_indices, batch_first, /)",
         on_torch(ltd::gather_tokens));
  define(op, "token_scatter_(activations, layer_activations, sorted_indices, batch_first, /)",
         on_torch(ltd::scatter_tokens));
  define(op, "mask_gather_bert(dense_mask, sorted_indices, /)", on_torch(ltd::gather_masks));
  define(op, "mask_gather_gpt(dense_mask, truncated_seq_len, /)", on_torch(ltd::crop_masks));
});

}  // namespace
}  // namespace ds_jit::python::random_ltd
