#include "python/bindings/ops/optimizer_calls.h"

namespace ds_jit::python {
namespace {

using namespace py::literals;

// DeepSpeed's chunk size and overflow flag have no effect on the result, there or here.
void multi_tensor_adam(py::handle /*chunk_size*/, py::handle /*noop_flag*/,
                       const py::sequence& lists, double lr, double beta1, double beta2, double eps,
                       std::int64_t step, int mode, bool bias_correction, double weight_decay) {
  if (mode != 0 && mode != 1) fail<ValueError>("mode is {}; give 0 for Adam or 1 for AdamW", mode);
  multi_tensor_step(runtime::adam(),
                    {lr, beta1, beta2, eps, weight_decay, step, mode == 1, bias_correction}, lists);
}

const OpBinding fused_adam_binding("fused_adam", runtime::fused_adam_op, [](py::module_& op) {
  op.def("multi_tensor_adam", multi_tensor_adam, "chunk_size"_a, "noop_flag"_a, "tensor_lists"_a,
         "lr"_a, "beta1"_a, "beta2"_a, "eps"_a, "step"_a, "mode"_a, "bias_correction"_a,
         "weight_decay"_a, "One Adam (mode 0) or AdamW (mode 1) step, on the tensors' device.");
});

}  // namespace
}  // namespace ds_jit::python
