#include "python/bindings/ops/optimizers/optimizer_calls.h"

namespace ds_jit::python::optimizers {
namespace {

// Defines a function whose first arguments are those of adam_update, and which has `More` after
// them.
template <class... More, class Step>
void define_step(py::module_& op, const char* name, Step step, std::string_view more_names = "") {
  const auto function = [step](int id, std::int64_t number, double lr, double beta1, double beta2,
                               double eps, double weight_decay, bool bias_correction,
                               py::handle params, py::handle grads, py::handle exp_avg,
                               py::handle exp_avg_sq, More... more) {
    const auto settings = adam_ids().complete(
        id, {lr, beta1, beta2, eps, weight_decay, number, true, bias_correction});
    return step(settings, params, grads, {exp_avg, exp_avg_sq}, more...);
  };
  define(op,
         format_text("{}(optimizer_id, step, lr, beta1, beta2, eps, weight_decay, bias_correction, "
                     "params, grads, exp_avg, exp_avg_sq{})",
                     name, more_names),
         function);
}

using Moments = std::initializer_list<py::handle>;

int update(runtime::Hyperparameters settings, py::handle params, py::handle grads, Moments moments,
           double grad_scale, py::handle params_copy) {
  settings.gradient_scale = grad_scale;
  return cpu_step(runtime::adam, settings, params, grads, moments, params_copy);
}

int update_and_send(const runtime::Hyperparameters& settings, py::handle params, py::handle grads,
                    Moments moments, py::handle device_params) {
  return cpu_step_and_send(runtime::adam, settings, params, grads, moments, device_params);
}

int roll_back(const runtime::Hyperparameters& settings, py::handle params, py::handle grads,
              Moments moments) {
  const bool erased =
      settings.decoupled_decay && settings.learning_rate * settings.weight_decay == 1;
  if (settings.beta1 == 0 || settings.beta2 == 0 || erased) {
    fail<ValueError>(
        "a step with a beta of 0, or with lr * weight_decay of 1, cannot be undone, since it "
        "erases the earlier state; restore a checkpoint instead");
  }
  return cpu_step(runtime::undo_adam, settings, params, grads, moments);
}

const OpBinding cpu_adam_binding(runtime::cpu_adam_op, [](py::module_& op) {
  define(op,
         "create_adam(optimizer_id, lr, beta1, beta2, eps, weight_decay, adamw_mode, "
         "should_log=False)",
         [](int id, double, double, double, double, double, bool adamw_mode, bool) {
           return adam_ids().create(id, adamw_mode);
         });
  define(op, "destroy_adam(optimizer_id)", [](int id) { return adam_ids().destroy(id); });
  // Each of DeepSpeed's three forms is the one before it with one more argument.
  for (const char* name : {"adam_update", "adam_update_scaled", "adam_update_scaled_copy"}) {
    define_step<double, py::handle>(op, name, update, ", grad_scale=1.0, params_copy=None");
  }
  define_step<py::handle>(op, "adam_update_copy", update_and_send, ", device_params");
  define_step(op, "adam_rollback", roll_back);
  define(op, "adam_grad_scale_supported()", [] { return true; });
  define(op, "adam_copy_supported()", [] { return true; });
  // An element's result does not depend on its position, so a tensor may be cut anywhere.
  define(op, "adam_block_numel()", [] { return 1; });
  define_zenflow(op);
});

}  // namespace
}  // namespace ds_jit::python::optimizers
