// Implements the rotary position embedding for the inference kernels.
#pragma once

#include <ds_jit/detail/basics.h>

#include "kernels_src/ops/inference/arguments.h"

namespace ds_jit::inference {

// Rotates one pair of a head's elements by an angle that grows with the token's position.
class PairRotation {
 public:
  __forceinline__ PairRotation(const Rotary& rotary, int pair, int position)
      : first_(rotary.in_halves ? pair : 2 * pair),
        second_(first_ + (rotary.in_halves ? rotary.size / 2 : 1)) {
    const float exponent = static_cast<float>(2 * pair) / static_cast<float>(rotary.size);
    sincosf(static_cast<float>(position) * (1 / powf(rotary.theta, exponent)), &sine_, &cosine_);
  }

  template <class T>
  __forceinline__ void apply(T* head) const {
    const float x = head[first_];
    const float y = head[second_];
    head[first_] = (x * cosine_) - (y * sine_);
    head[second_] = (y * cosine_) + (x * sine_);
  }

 private:
  int first_, second_;
  float sine_, cosine_;
};

}  // namespace ds_jit::inference
