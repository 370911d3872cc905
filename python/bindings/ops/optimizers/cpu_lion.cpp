#include "python/bindings/ops/optimizers/optimizer_calls.h"

namespace ds_jit::python::optimizers {
namespace {

OptimizerIds lion_ids("create_lion");

int lion_update(int id, std::int64_t /*step*/, double lr, double beta1, double beta2,
                double weight_decay, py::handle params, py::handle grads, py::handle exp_avg,
                py::handle device_params) {
  const auto settings = lion_ids.complete(
      id, {.learning_rate = lr, .beta1 = beta1, .beta2 = beta2, .weight_decay = weight_decay});
  return device_params.is_none()
             ? cpu_step(runtime::lion, settings, params, grads, {exp_avg})
             : cpu_step_and_send(runtime::lion, settings, params, grads, {exp_avg}, device_params);
}

const OpBinding cpu_lion_binding(runtime::cpu_lion_op, [](py::module_& op) {
  define(op, "create_lion(optimizer_id, lr, beta1, beta2, weight_decay, should_log=False)",
         [](int id, double, double, double, double, bool) { return lion_ids.create(id, true); });
  define(op, "destroy_lion(optimizer_id)", [](int id) { return lion_ids.destroy(id); });
  for (const std::string name : {"lion_update", "lion_update_copy"}) {
    define(op,
           name +
               "(optimizer_id, step, lr, beta1, beta2, weight_decay, params, grads, exp_avg, "
               "device_params=None)",
           lion_update);
  }
});

}  // namespace
}  // namespace ds_jit::python::optimizers
