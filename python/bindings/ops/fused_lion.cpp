#include "python/bindings/ops/optimizer_calls.h"

namespace ds_jit::python {
namespace {

using namespace py::literals;

void multi_tensor_lion(py::handle /*chunk_size*/, py::handle /*noop_flag*/,
                       const py::sequence& lists, double lr, double beta1, double beta2,
                       std::int64_t /*step*/, double weight_decay) {
  multi_tensor_step(
      runtime::lion(),
      {.learning_rate = lr, .beta1 = beta1, .beta2 = beta2, .weight_decay = weight_decay}, lists);
}

const OpBinding fused_lion_binding("fused_lion", runtime::fused_lion_op, [](py::module_& op) {
  op.def("multi_tensor_lion", multi_tensor_lion, "chunk_size"_a, "noop_flag"_a, "tensor_lists"_a,
         "lr"_a, "beta1"_a, "beta2"_a, "step"_a, "weight_decay"_a,
         "One Lion step, on the tensors' device.");
});

}  // namespace
}  // namespace ds_jit::python
