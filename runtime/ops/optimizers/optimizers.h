// Declares the optimizers with their kernels, and the ops that use them.
#pragma once

#include <string_view>
#include <vector>

#include "runtime/op_support/shipped_kernel.h"

namespace ds_jit::runtime {

struct Optimizer {
  std::string_view name;
  std::vector<std::string_view> moments;  // As DeepSpeed and torch name them.

  // Lamb scales each parameter's update by norms of the whole parameter, which takes several
  // passes.
  bool needs_norms = false;

  // A GPU kernel's template argument is the dtype of every tensor. A CPU kernel's are the dtypes of
  // the weights, of the moments, and perhaps of a copy of the new weights. Lamb's, on both devices,
  // are the dtypes of the gradients and of the weights.
  std::vector<ShippedKernel> kernels;
  std::vector<ShippedKernel> stochastic_kernels;  // Their counterparts that round at random.
};

extern const Optimizer adam;
extern const Optimizer amsgrad;
extern const Optimizer undo_adam;
extern const Optimizer lion;
extern const Optimizer adagrad;
extern const Optimizer lamb;

extern const Op fused_adam_op;
extern const Op fused_lion_op;
extern const Op fused_lamb_op;
extern const Op cpu_adam_op;
extern const Op cpu_lion_op;
extern const Op cpu_adagrad_op;
extern const Op optim_op;  // What ds_jit.optim launches.

}  // namespace ds_jit::runtime
