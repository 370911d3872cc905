#include "python/bindings/ops/optimizers/optimizer_calls.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "python/bindings/torch/bridge.h"

namespace ds_jit::python::optimizers {

using runtime::Tensor;

int OptimizerIds::create(int id, bool decoupled_decay) {
  decoupled_[id] = decoupled_decay;
  return 0;
}

int OptimizerIds::destroy(int id) {
  decoupled_.erase(id);
  return 0;
}

runtime::Hyperparameters OptimizerIds::complete(int id, runtime::Hyperparameters settings) const {
  const auto found = decoupled_.find(id);
  if (found == decoupled_.end()) {
    fail<ValueError>("optimizer_id {} is unknown; call {} first", id, creator_);
  }
  settings.decoupled_decay = found->second;
  settings.weight_decay = std::max(settings.weight_decay, 0.0);
  return settings;
}

OptimizerIds& adam_ids() {
  static OptimizerIds ids("create_adam");
  return ids;
}

int cpu_step(const runtime::Optimizer& optimizer, const runtime::Hyperparameters& settings,
             py::handle params, py::handle grads, std::initializer_list<py::handle> moments,
             py::handle params_copy) {
  std::vector<Tensor> views;
  views.reserve(3 + moments.size());  // So that the spans stay valid.
  const auto view = [&](py::handle object, std::string_view name) {
    return std::span<const Tensor>(&views.emplace_back(view_tensor(object, {name})), 1);
  };
  runtime::StepTensors tensors{.weights = view(params, "params")};
  if (const runtime::Device device = views[0].device; !device.is_cpu()) {
    fail<ValueError>("params is on {}; this op takes CPU tensors, so offload it or use a fused op",
                     device.name());
  }
  tensors.gradients = view(grads, "grads");
  for (const py::handle moment : moments) {
    tensors.moments.push_back(view(moment, optimizer.moments[tensors.moments.size()]));
  }
  if (!params_copy.is_none()) tensors.weight_copies = view(params_copy, "params_copy");
  runtime::OptimizerStep(torch_host(), optimizer, settings, tensors).run();
  return 0;
}

int cpu_step_and_send(const runtime::Optimizer& optimizer, const runtime::Hyperparameters& settings,
                      py::handle params, py::handle grads,
                      std::initializer_list<py::handle> moments, py::handle device_params) {
  const Tensor from = view_tensor(params, {"params"});
  const Tensor to = view_tensor(device_params, {"device_params"});
  if (to.dtype < DType::kFloat16) {
    fail<TypeError>("device_params is {}; pass a floating-point tensor", traits_of(to.dtype).name);
  }
  if (to.length != from.length || !to.layout.dense) {
    fail<ValueError>(
        "device_params has {} elements and params has {}; pass a dense tensor of the same size",
        to.length, from.length);
  }
  cpu_step(optimizer, settings, params, grads, moments);
  device_params.attr("detach")().attr("copy_")(
      params.attr("detach")().attr("reshape_as")(device_params));
  return 0;
}

void multi_tensor_step(const runtime::Optimizer& optimizer,
                       const runtime::Hyperparameters& settings, const py::sequence& lists) {
  if (lists.size() != 2 + optimizer.moments.size()) {
    fail<ValueError>("tensor_lists has {} lists; give [grads, params, {}]", lists.size(),
                     join(optimizer.moments, ", "));
  }
  const TensorList gradients(lists[0], "grads");
  const TensorList weights(lists[1], "params");
  runtime::StepTensors tensors{.gradients = gradients.views, .weights = weights.views};
  std::vector<TensorList> moments;
  moments.reserve(optimizer.moments.size());
  for (const std::string_view name : optimizer.moments) {
    tensors.moments.emplace_back(moments.emplace_back(lists[2 + moments.size()], name).views);
  }
  runtime::OptimizerStep(torch_host(), optimizer, settings, tensors).run();
}

}  // namespace ds_jit::python::optimizers
