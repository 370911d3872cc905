// Adam's update of one element, for both devices.
#pragma once

#include <ds_jit/kernel.h>

#include "adam_step.h"

namespace ds_jit::optimizers {

template <class Weight, class Moment>
DS_JIT_DETAIL_INLINE void adam_update(const AdamStep& step, float gradient, Weight& weight,
                                      Moment& first_moment, Moment& second_moment) {
  const float old_weight = weight;
  gradient *= step.gradient_scale;
  // Not unconditional: zero times an infinite weight would turn the moments into NaN.
  if (step.l2_penalty != 0) gradient += step.l2_penalty * old_weight;

  const float first = step.beta1 * first_moment + step.one_minus_beta1 * gradient;
  const float second = step.beta2 * second_moment + step.one_minus_beta2 * gradient * gradient;
  const float direction = first / (sqrtf(second) * step.root_correction + step.epsilon);

  weight = step.weight_retained * old_weight - step.step_size * direction;
  first_moment = first;
  second_moment = second;
}

}  // namespace ds_jit::optimizers
