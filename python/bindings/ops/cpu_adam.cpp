#include <algorithm>
#include <map>

#include "base/error.h"
#include "python/bindings/ops.h"
#include "python/bindings/torch_bridge.h"
#include "runtime/ops/adam.h"

namespace ds_jit::python {
namespace {

using namespace py::literals;
using runtime::Tensor;

// Whether each optimizer is AdamW; every other setting comes with each step. Guarded by the GIL.
std::map<int, bool>& decoupled_by_id() {
  static std::map<int, bool> optimizers;
  return optimizers;
}

int create_adam(int id, double /*lr*/, double /*beta1*/, double /*beta2*/, double /*eps*/,
                double /*weight_decay*/, bool adamw_mode, bool /*should_log*/) {
  decoupled_by_id()[id] = adamw_mode;
  return 0;
}

int destroy_adam(int id) {
  decoupled_by_id().erase(id);
  return 0;
}

int update(int id, std::int64_t step, double lr, double beta1, double beta2, double eps,
           double weight_decay, bool bias_correction, py::handle params, py::handle grads,
           py::handle exp_avg, py::handle exp_avg_sq, double grad_scale, py::handle params_copy) {
  const auto optimizer = decoupled_by_id().find(id);
  if (optimizer == decoupled_by_id().end()) {
    fail<ValueError>("optimizer_id {} is unknown; call create_adam first", id);
  }
  const runtime::AdamOptions options{
      .learning_rate = lr,
      .beta1 = beta1,
      .beta2 = beta2,
      .epsilon = eps,
      .weight_decay = std::max(weight_decay, 0.0),  // This op ignores a negative decay.
      .step = step,
      .decoupled_decay = optimizer->second,
      .bias_correction = bias_correction,
      .gradient_scale = grad_scale};

  const Tensor weight = view_tensor(params, {"params"});
  if (!weight.device.is_cpu()) {
    fail<ValueError>("params is on {}; cpu_adam takes CPU tensors, and fused_adam takes both kinds",
                     weight.device.name());
  }
  const Tensor gradient = view_tensor(grads, {"grads"});
  const Tensor first_moment = view_tensor(exp_avg, {"exp_avg"});
  const Tensor second_moment = view_tensor(exp_avg_sq, {"exp_avg_sq"});
  std::vector<Tensor> copy;
  if (!params_copy.is_none()) copy.push_back(view_tensor(params_copy, {"params_copy"}));
  runtime::adam_step(torch_host(), options,
                     {{&gradient, 1}, {&weight, 1}, {&first_moment, 1}, {&second_moment, 1}, copy});
  return 0;
}

const OpBinding binding(runtime::cpu_adam_op, [](py::module_& op) {
  op.def("create_adam", create_adam, "optimizer_id"_a, "lr"_a, "beta1"_a, "beta2"_a, "eps"_a,
         "weight_decay"_a, "adamw_mode"_a, "should_log"_a = false);
  op.def("destroy_adam", destroy_adam, "optimizer_id"_a);
  // Each of DeepSpeed's three forms is the one before it with one more argument.
  for (const char* name : {"adam_update", "adam_update_scaled", "adam_update_scaled_copy"}) {
    op.def(name, update, "optimizer_id"_a, "step"_a, "lr"_a, "beta1"_a, "beta2"_a, "eps"_a,
           "weight_decay"_a, "bias_correction"_a, "params"_a, "grads"_a, "exp_avg"_a,
           "exp_avg_sq"_a, "grad_scale"_a = 1.0, "params_copy"_a = py::none());
  }
  op.def("adam_grad_scale_supported", [] { return true; });
  op.def("adam_copy_supported", [] { return true; });
  // An element's result does not depend on its position, so a tensor may be cut anywhere.
  op.def("adam_block_numel", [] { return 1; });
});

}  // namespace
}  // namespace ds_jit::python
