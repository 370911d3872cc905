#include "runtime/ops/random_ltd.h"

#include "python/bindings/ops.h"
#include "python/bindings/torch_arrays.h"

namespace ds_jit::python {
namespace {

namespace ltd = runtime::random_ltd;

const OpBinding random_ltd_binding("random_ltd", ltd::op, [](py::module_& op) {
  op.def("token_sort_", on_torch(ltd::sort_tokens));
  op.def("token_gather", on_torch(ltd::gather_tokens));
  op.def("token_scatter_", on_torch(ltd::scatter_tokens));
  op.def("mask_gather_bert", on_torch(ltd::gather_masks));
  op.def("mask_gather_gpt", on_torch(ltd::crop_masks));
});

}  // namespace
}  // namespace ds_jit::python
