#include "python/bindings/ops/optimizer_calls.h"

namespace ds_jit::python {
namespace {

using namespace py::literals;

OptimizerIds lion_ids("create_lion");

int lion_update(int id, std::int64_t /*step*/, double lr, double beta1, double beta2,
                double weight_decay, py::handle params, py::handle grads, py::handle exp_avg,
                py::handle device_params) {
  const auto settings = lion_ids.complete(
      id, {.learning_rate = lr, .beta1 = beta1, .beta2 = beta2, .weight_decay = weight_decay});
  return device_params.is_none() ? cpu_step(runtime::lion(), settings, params, grads, {exp_avg})
                                 : cpu_step_and_send(runtime::lion(), settings, params, grads,
                                                     {exp_avg}, device_params);
}

const OpBinding cpu_lion_binding("cpu_lion", runtime::cpu_lion_op, [](py::module_& op) {
  op.def(
      "create_lion",
      [](int id, double, double, double, double, bool) { return lion_ids.create(id, true); },
      "optimizer_id"_a, "lr"_a, "beta1"_a, "beta2"_a, "weight_decay"_a, "should_log"_a = false);
  op.def("destroy_lion", [](int id) { return lion_ids.destroy(id); }, "optimizer_id"_a);
  for (const char* name : {"lion_update", "lion_update_copy"}) {
    op.def(name, lion_update, "optimizer_id"_a, "step"_a, "lr"_a, "beta1"_a, "beta2"_a,
           "weight_decay"_a, "params"_a, "grads"_a, "exp_avg"_a, "device_params"_a = py::none());
  }
});

}  // namespace
}  // namespace ds_jit::python
