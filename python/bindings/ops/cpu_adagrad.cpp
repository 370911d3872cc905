#include "python/bindings/ops/optimizer_calls.h"

namespace ds_jit::python {
namespace {

using namespace py::literals;

OptimizerIds adagrad_ids("create_adagrad");

int adagrad_update(int id, std::int64_t /*step*/, double lr, double eps, double weight_decay,
                   py::handle params, py::handle grads, py::handle sum, py::handle device_params) {
  const auto settings =
      adagrad_ids.complete(id, {.learning_rate = lr, .epsilon = eps, .weight_decay = weight_decay});
  return device_params.is_none()
             ? cpu_step(runtime::adagrad(), settings, params, grads, {sum})
             : cpu_step_and_send(runtime::adagrad(), settings, params, grads, {sum}, device_params);
}

const OpBinding cpu_adagrad_binding("cpu_adagrad", runtime::cpu_adagrad_op, [](py::module_& op) {
  op.def(
      "create_adagrad",
      [](int id, double, double, double, bool) { return adagrad_ids.create(id, false); },
      "optimizer_id"_a, "lr"_a, "eps"_a, "weight_decay"_a, "should_log"_a = false);
  op.def("destroy_adagrad", [](int id) { return adagrad_ids.destroy(id); }, "optimizer_id"_a);
  for (const char* name : {"adagrad_update", "adagrad_update_copy"}) {
    op.def(name, adagrad_update, "optimizer_id"_a, "step"_a, "lr"_a, "eps"_a, "weight_decay"_a,
           "params"_a, "grads"_a, "sum"_a, "device_params"_a = py::none());
  }
});

}  // namespace
}  // namespace ds_jit::python
