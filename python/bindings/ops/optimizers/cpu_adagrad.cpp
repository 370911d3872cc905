#include "python/bindings/ops/optimizers/optimizer_calls.h"

namespace ds_jit::python::optimizers {
namespace {

OptimizerIds adagrad_ids("create_adagrad");

int adagrad_update(int id, std::int64_t /*step*/, double lr, double eps, double weight_decay,
                   py::handle params, py::handle grads, py::handle sum, py::handle device_params) {
  const auto settings =
      adagrad_ids.complete(id, {.learning_rate = lr, .epsilon = eps, .weight_decay = weight_decay});
  return device_params.is_none()
             ? cpu_step(runtime::adagrad, settings, params, grads, {sum})
             : cpu_step_and_send(runtime::adagrad, settings, params, grads, {sum}, device_params);
}

const OpBinding cpu_adagrad_binding(runtime::cpu_adagrad_op, [](py::module_& op) {
  define(op, "create_adagrad(optimizer_id, lr, eps, weight_decay, should_log=False)",
         [](int id, double, double, double, bool) { return adagrad_ids.create(id, false); });
  define(op, "destroy_adagrad(optimizer_id)", [](int id) { return adagrad_ids.destroy(id); });
  for (const std::string name : {"adagrad_update", "adagrad_update_copy"}) {
    define(
        op,
        name +
            "(optimizer_id, step, lr, eps, weight_decay, params, grads, sum, device_params=None)",
        adagrad_update);
  }
});

}  // namespace
}  // namespace ds_jit::python::optimizers
