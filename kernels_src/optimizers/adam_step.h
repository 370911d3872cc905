// What the host works out once for a step of Adam. Both the kernels and the host compile this file.
#pragma once

namespace ds_jit::optimizers {

enum AdamColumn : unsigned char { kGradient, kWeight, kFirstMoment, kSecondMoment, kWeightCopy };

struct AdamStep {
  float gradient_scale;
  float l2_penalty;       // Adam's weight decay; 0 for AdamW.
  float weight_retained;  // 1 - lr * decay for AdamW; 1 for Adam.
  float beta1;
  float one_minus_beta1;
  float beta2;
  float one_minus_beta2;
  float root_correction;  // 1 / sqrt(1 - beta2^step)
  float epsilon;
  float step_size;  // lr / (1 - beta1^step)
};

}  // namespace ds_jit::optimizers
