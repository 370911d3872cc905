#pragma once

#include <cstdint>
#include <span>

#include "runtime/ops/op.h"

namespace ds_jit::runtime {

struct AdamOptions {
  double learning_rate = 0;
  double beta1 = 0;
  double beta2 = 0;
  double epsilon = 0;
  double weight_decay = 0;
  std::int64_t step = 1;
  bool decoupled_decay = true;  // AdamW.
  bool bias_correction = true;
  double gradient_scale = 1;
};

// One tensor of each for every parameter.
struct AdamTensors {
  std::span<const Tensor> gradients;
  std::span<const Tensor> weights;
  std::span<const Tensor> first_moments;
  std::span<const Tensor> second_moments;
  std::span<const Tensor> weight_copies;  // Optional: the new weights in another dtype.
};

const Op& fused_adam_op();
const Op& cpu_adam_op();

// One step, on the tensors' device. Bad input throws before anything is changed.
void adam_step(Host& host, const AdamOptions& options, const AdamTensors& tensors);

}  // namespace ds_jit::runtime
