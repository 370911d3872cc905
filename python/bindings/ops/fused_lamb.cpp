#include "python/bindings/ops/optimizer_calls.h"
#include "python/bindings/torch_bridge.h"

namespace ds_jit::python {
namespace {

using namespace py::literals;

py::object lamb(py::handle params, py::handle params_copy, py::handle exp_avg,
                py::handle exp_avg_sq, py::handle grads, double lr, double beta1, double beta2,
                double max_coeff, double min_coeff, double eps, double grad_scale,
                std::int64_t step, int mode, bool bias_correction, double weight_decay) {
  if (mode != 0 && mode != 1) {
    fail<ValueError>("mode is {}; give 0 for eps under the root, or 1 for eps beside it", mode);
  }
  if (grad_scale == 0) fail<ValueError>("grad_scale is 0; give what to divide the gradients by");
  const runtime::Hyperparameters settings{.learning_rate = lr,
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
  const runtime::Tensor gradient = view_tensor(grads, {"grads"});
  const runtime::Tensor weight = view_tensor(params, {"params"});
  const runtime::Tensor first = view_tensor(exp_avg, {"exp_avg"});
  const runtime::Tensor second = view_tensor(exp_avg_sq, {"exp_avg_sq"});
  // DeepSpeed says "no copy" with an empty CPU tensor.
  const auto copy =
      params_copy.is_none() ? runtime::Tensor() : view_tensor(params_copy, {"params_copy"});

  void* ratio = nullptr;
  py::object trust =
      new_tensor(std::array<std::int64_t, 1>{1}, DType::kFloat32, weight.device, &ratio);
  const runtime::StepTensors tensors{.gradients = {&gradient, 1},
                                     .weights = {&weight, 1},
                                     .moments = {{&first, 1}, {&second, 1}},
                                     .weight_copies = {&copy, copy.length > 0 ? 1U : 0U},
                                     .trust = static_cast<float*>(ratio)};
  runtime::OptimizerStep(torch_host(), runtime::lamb(), settings, tensors).run();
  if (weight.length == 0) trust.attr("fill_")(1);  // No kernel ran.
  return trust;
}

const OpBinding fused_lamb_binding("fused_lamb", runtime::fused_lamb_op, [](py::module_& op) {
  op.def("lamb", lamb, "params"_a, "params_copy"_a, "exp_avg"_a, "exp_avg_sq"_a, "grads"_a, "lr"_a,
         "beta1"_a, "beta2"_a, "max_coeff"_a, "min_coeff"_a, "eps"_a, "grad_scale"_a, "step"_a,
         "mode"_a, "bias_correction"_a, "weight_decay"_a,
         "One Lamb step, on the tensors' device. Returns the trust ratio, as a tensor there.");
});

}  // namespace
}  // namespace ds_jit::python
