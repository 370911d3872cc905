// The private functions behind ds_jit.optim.

#include <pybind11/stl.h>

#include <algorithm>

#include "base/error.h"
#include "python/bindings/core/op_binding.h"
#include "python/bindings/ops/optimizers/optim_plan.h"

namespace ds_jit::python::optimizers {
namespace {

const runtime::Optimizer& optimizer_named(std::string_view name) {
  if (name == "adam") return runtime::adam;
  if (name == "amsgrad") return runtime::amsgrad;
  if (name == "lion") return runtime::lion;
  if (name == "adagrad") return runtime::adagrad;
  if (name == "lamb") return runtime::lamb;
  fail<ValueError>("there is no optimizer '{}'", name);
}

Group make_group(const std::string& optimizer, py::object params, double lr, py::object lr_on_gpu,
                 std::pair<double, double> betas, double eps, double weight_decay, bool decoupled,
                 bool maximize, bool bias_correction, double lr_decay, bool eps_inside_sqrt,
                 double min_coeff, double max_coeff, bool unfused, bool stochastic_rounding) {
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
  return {&optimizer_named(optimizer), settings, std::move(params),
          std::move(lr_on_gpu),        unfused,  stochastic_rounding};
}

// Takes and returns MemoryClaims::Order as bytes, which an optimizer can be copied or pickled with.
py::bytes step(const std::vector<Group>& groups, const py::dict& state, py::handle loss_scale,
               py::handle overflow, const py::bytes& last_order, py::handle optimizer) {
  using Order = runtime::MemoryClaims::Order;
  const std::string_view bytes = last_order;
  Order order(bytes.size() / sizeof(Order::value_type));
  std::ranges::copy(bytes.substr(0, std::span(order).size_bytes()),
                    reinterpret_cast<char*>(order.data()));
  Plan(groups, state, loss_scale, overflow, optimizer).run(order);
  return {reinterpret_cast<const char*>(order.data()), std::span(order).size_bytes()};
}

const OpBinding optim_binding(runtime::optim_op, [](py::module_& op) {
  // Threads that race to load the op may each get here.
  if (py::detail::get_type_info(typeid(Group)) == nullptr)
    py::class_<Group>(op, "_Group", py::module_local());
  define(op,
         "_group(optimizer, params, lr, lr_on_gpu, betas=[0]*2, eps=0, weight_decay=0, "
         "decoupled=True, maximize=False, bias_correction=True, lr_decay=0, eps_inside_sqrt=False, "
         "min_coeff=0, max_coeff=0, unfused=False, stochastic_rounding=False)",
         make_group);
  define(op, "_step(groups, state, grad_scale, found_inf, order, optimizer=None)", step);
});

}  // namespace
}  // namespace ds_jit::python::optimizers
