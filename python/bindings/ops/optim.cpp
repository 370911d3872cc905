// The private functions behind ds_jit.optim.

#include <pybind11/stl.h>

#include "base/error.h"
#include "python/bindings/ops.h"
#include "python/bindings/ops/optim_plan.h"

namespace ds_jit::python {
namespace {

using namespace py::literals;

const runtime::Optimizer& optimizer_named(std::string_view name) {
  if (name == "adam") return runtime::adam();
  if (name == "amsgrad") return runtime::amsgrad();
  if (name == "lion") return runtime::lion();
  if (name == "adagrad") return runtime::adagrad();
  if (name == "lamb") return runtime::lamb();
  fail<ValueError>("there is no optimizer '{}'", name);
}

Group make_group(std::string_view optimizer, py::object params, double lr, py::object lr_on_gpu,
                 std::pair<double, double> betas, double eps, double weight_decay, bool decoupled,
                 bool maximize, bool bias_correction, double lr_decay, bool eps_inside_sqrt,
                 double min_coeff, double max_coeff) {
  const runtime::Hyperparameters settings{.learning_rate = lr,
                                          .beta1 = betas.first,
                                          .beta2 = betas.second,
                                          .epsilon = eps,
                                          .weight_decay = weight_decay,
                                          .decoupled_decay = decoupled,
                                          .bias_correction = bias_correction,
                                          .gradient_scale = maximize ? -1.0 : 1.0,
                                          .learning_rate_decay = lr_decay,
                                          .epsilon_under_root = eps_inside_sqrt,
                                          .min_trust = min_coeff,
                                          .max_trust = max_coeff};
  settings.validate();
  return {&optimizer_named(optimizer), settings, std::move(params), std::move(lr_on_gpu)};
}

// `passed` is the fingerprint of the last step that was taken. Returns this one's, and Plan::run's
// list.
py::tuple step(const std::vector<Group>& groups, const py::dict& state, py::handle loss_scale,
               py::handle overflow, std::uint64_t passed) {
  Plan plan(groups, state, loss_scale, overflow);
  return py::make_tuple(plan.fingerprint(), plan.run(plan.fingerprint() == passed));
}

const OpBinding optim_binding("optim", runtime::optim_op, [](py::module_& op) {
  // Threads that race to load the op may each get here.
  if (py::detail::get_type_info(typeid(Group)) == nullptr)
    py::class_<Group>(op, "_Group", py::module_local());
  op.def("_group", make_group, "optimizer"_a, "params"_a, "lr"_a, "lr_on_gpu"_a,
         "betas"_a = std::pair(0.0, 0.0), "eps"_a = 0.0, "weight_decay"_a = 0.0,
         "decoupled"_a = true, "maximize"_a = false, "bias_correction"_a = true, "lr_decay"_a = 0.0,
         "eps_inside_sqrt"_a = false, "min_coeff"_a = 0.0, "max_coeff"_a = 0.0);
  op.def("_step", step);
});

}  // namespace
}  // namespace ds_jit::python
