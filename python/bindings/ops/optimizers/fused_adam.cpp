#include "python/bindings/ops/optimizers/optimizer_calls.h"

namespace ds_jit::python::optimizers {
namespace {

// DeepSpeed's chunk size and overflow flag have no effect on the result, there or here.
void multi_tensor_adam(py::handle /*chunk_size*/, py::handle /*noop_flag*/,
                       const py::sequence& lists, double lr, double beta1, double beta2, double eps,
                       std::int64_t step, int mode, bool bias_correction, double weight_decay) {
  if (mode != 0 && mode != 1) fail<ValueError>("mode is {}; give 0 for Adam or 1 for AdamW", mode);
  multi_tensor_step(runtime::adam,
                    {lr, beta1, beta2, eps, weight_decay, step, mode == 1, bias_correction}, lists);
}

const OpBinding fused_adam_binding(runtime::fused_adam_op, [](py::module_& op) {
  define(op,
         "multi_tensor_adam(chunk_size, noop_flag, tensor_lists, lr, beta1, beta2, eps, step, "
         "mode, bias_correction, weight_decay)",
         multi_tensor_adam);
});

}  // namespace
}  // namespace ds_jit::python::optimizers
