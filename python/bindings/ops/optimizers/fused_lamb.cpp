#include <algorithm>

#include "python/bindings/ops/optimizers/optimizer_calls.h"
#include "python/bindings/torch/bridge.h"
#include "python/bindings/torch/memory.h"

namespace ds_jit::python::optimizers {
namespace {

runtime::Hyperparameters settings_of(double lr, double beta1, double beta2, double max_coeff,
                                     double min_coeff, double eps, double grad_scale,
                                     std::int64_t step, int mode, bool bias_correction,
                                     double weight_decay) {
  if (mode != 0 && mode != 1) {
    fail<ValueError>("mode is {}; give 0 for eps inside the square root, or 1 for eps outside it",
                     mode);
  }
  if (grad_scale == 0) fail<ValueError>("grad_scale is 0; give the divisor of the gradients");
  return {.learning_rate = lr,
          .beta1 = beta1,
          .beta2 = beta2,
          .epsilon = eps,
          .weight_decay = weight_decay,
          .step = step,
          .bias_correction = bias_correction,
          .gradient_scale = 1 / grad_scale,
          .epsilon_under_root = mode == 0,
          .min_trust = min_coeff,
          .max_trust = max_coeff};
}

// Returns the trust ratio, as a tensor on the parameters' device.
py::object lamb(py::handle params, py::handle params_copy, py::handle exp_avg,
                py::handle exp_avg_sq, py::handle grads, double lr, double beta1, double beta2,
                double max_coeff, double min_coeff, double eps, double grad_scale,
                std::int64_t step, int mode, bool bias_correction, double weight_decay) {
  const auto settings = settings_of(lr, beta1, beta2, max_coeff, min_coeff, eps, grad_scale, step,
                                    mode, bias_correction, weight_decay);
  const runtime::Tensor gradient = view_tensor(grads, {"grads"});
  const runtime::Tensor weight = view_tensor(params, {"params"});
  const runtime::Tensor first = view_tensor(exp_avg, {"exp_avg"});
  const runtime::Tensor second = view_tensor(exp_avg_sq, {"exp_avg_sq"});
  // DeepSpeed says "no copy" with an empty CPU tensor.
  const auto copy =
      params_copy.is_none() ? runtime::Tensor() : view_tensor(params_copy, {"params_copy"});

  const runtime::Array ratio = torch_host().empty({1}, DType::kFloat32, weight.device);
  const runtime::StepTensors tensors{.gradients = {&gradient, 1},
                                     .weights = {&weight, 1},
                                     .moments = {{&first, 1}, {&second, 1}},
                                     .weight_copies = {&copy, copy.length > 0 ? 1U : 0U},
                                     .trust = reinterpret_cast<float*>(ratio.data)};
  runtime::OptimizerStep(torch_host(), runtime::lamb, settings, tensors).run();
  py::object trust = tensor_of(ratio);
  if (weight.length == 0) trust.attr("fill_")(1);  // No kernel ran.
  return trust;
}

// Returns the trust ratios in one tensor. If `lamb` must take the parameters one by one, because
// they differ in kind or share memory, it changes nothing and returns None.
py::object lamb_of_lists(py::handle grads, py::handle params, py::handle exp_avg,
                         py::handle exp_avg_sq, double lr, double beta1, double beta2,
                         double max_coeff, double min_coeff, double eps, double grad_scale,
                         std::int64_t step, int mode, bool bias_correction, double weight_decay) {
  const auto settings = settings_of(lr, beta1, beta2, max_coeff, min_coeff, eps, grad_scale, step,
                                    mode, bias_correction, weight_decay);
  const TensorList gradients(grads, "grads"), weights(params, "params");
  const TensorList first(exp_avg, "exp_avg"), second(exp_avg_sq, "exp_avg_sq");
  if (std::ranges::count(weights.views, 0, &runtime::Tensor::length) > 0) return py::none();
  try {
    const runtime::Array ratios = torch_host().empty({std::ssize(weights.views)}, DType::kFloat32,
                                                     weights.views.at(0).device);
    const runtime::StepTensors tensors{.gradients = gradients.views,
                                       .weights = weights.views,
                                       .moments = {first.views, second.views},
                                       .trust = reinterpret_cast<float*>(ratios.data)};
    runtime::OptimizerStep(torch_host(), runtime::lamb, settings, tensors).run();
    return tensor_of(ratios);
  } catch (const std::invalid_argument&) {
    return py::none();
  }
}

const OpBinding fused_lamb_binding(runtime::fused_lamb_op, [](py::module_& op) {
  define(op,
         "lamb(params, params_copy, exp_avg, exp_avg_sq, grads, lr, beta1, beta2, max_coeff, "
         "min_coeff, eps, grad_scale, step, mode, bias_correction, weight_decay)",
         lamb);
  define(op,
         "_lamb_of_lists(grads, params, exp_avg, exp_avg_sq, lr, beta1, beta2, max_coeff, "
         "min_coeff, eps, grad_scale, step, mode, bias_correction, weight_decay)",
         lamb_of_lists);
});

}  // namespace
}  // namespace ds_jit::python::optimizers
