#include "python/bindings/ops/optimizers/optimizer_calls.h"

namespace ds_jit::python::optimizers {
namespace {

void multi_tensor_lion(py::handle /*chunk_size*/, py::handle /*noop_flag*/,
                       const py::sequence& lists, double lr, double beta1, double beta2,
                       std::int64_t /*step*/, double weight_decay) {
  multi_tensor_step(
      runtime::lion,
      {.learning_rate = lr, .beta1 = beta1, .beta2 = beta2, .weight_decay = weight_decay}, lists);
}

const OpBinding fused_lion_binding(runtime::fused_lion_op, [](py::module_& op) {
  define(op,
         "multi_tensor_lion(chunk_size, noop_flag, tensor_lists, lr, beta1, beta2, step, "
         "weight_decay)",
         multi_tensor_lion);
});

}  // namespace
}  // namespace ds_jit::python::optimizers
