#pragma once

#include <string_view>
#include <vector>

#include "runtime/ops/op.h"

// The optimizers' kernels, and the ops that they make up.
namespace ds_jit::runtime {

struct Optimizer {
  std::string_view name;
  std::vector<std::string_view> moments;  // As DeepSpeed and torch name them.

  // A GPU kernel's type is that of every tensor. A CPU kernel's are those of the weights, of the
  // moments, and perhaps of a copy of the new weights. Lamb's, on both, are those of the gradients
  // and of the weights.
  const KernelFamily* gpu = nullptr;
  const KernelFamily* cpu = nullptr;
  const KernelFamily* cpu_mixed = nullptr;  // Those whose types differ.
  const KernelFamily* gpu_mixed = nullptr;
  const KernelFamily* cpu_copying = nullptr;
};

const Optimizer& adam();
const Optimizer& amsgrad();
const Optimizer& undo_adam();
const Optimizer& lion();
const Optimizer& adagrad();
const Optimizer& lamb();

const KernelFamily& step_counting_kernels();

const Op& fused_adam_op();
const Op& fused_lion_op();
const Op& fused_lamb_op();
const Op& cpu_adam_op();
const Op& cpu_lion_op();
const Op& cpu_adagrad_op();
const Op& optim_op();  // What ds_jit.optim launches.

}  // namespace ds_jit::runtime
