// Holds one call of a Reflow op's update functions, which may run at once or later.
#pragma once

#include <vector>

#include "python/bindings/core/python.h"
#include "python/bindings/torch/bridge.h"
#include "runtime/ops/optimizers/reflow.h"

namespace ds_jit::python::optimizers {

struct ReflowCall {
  const runtime::ReflowOptimizer* optimizer;
  runtime::Hyperparameters settings;
  int most_threads;
  py::object params;
  py::object grads;
  std::vector<py::object> moments;
  py::object half_params;  // Null for a commit.

  // Throws TypeError or ValueError. The step must not outlive this call or the host.
  [[nodiscard]] runtime::ReflowStep checked(runtime::Host& host) const {
    runtime::ReflowTensors tensors{.gradients = view_tensor(grads, {"grads"}),
                                   .weights = view_tensor(params, {"params_fp32"})};
    for (size_t i = 0; i < moments.size(); ++i) {
      tensors.moments.push_back(view_tensor(moments[i], {optimizer->rule.moments[i]}));
    }
    if (half_params) tensors.preview = view_tensor(half_params, {"half_params"});
    return {host, *optimizer, settings, std::move(tensors)};
  }
};

}  // namespace ds_jit::python::optimizers
