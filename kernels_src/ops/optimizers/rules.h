// Defines how each optimizer updates one element, on both the GPU and the CPU.
#pragma once

#include <ds_jit/detail/basics.h>

#include "kernels_src/ops/optimizers/step.h"
#include "kernels_src/ops/optimizers/tensor_table.h"

namespace ds_jit::optimizers {

// On the GPU these two may be off by two units in the last place. The correctly rounded forms are
// subroutines there, which would add a quarter to the time that an optimizer takes to compile.
DS_JIT_DETAIL_INLINE float quotient(float dividend, float divisor) {
#ifdef __CUDACC__
  asm("div.full.f32 %0, %0, %1;" : "+f"(dividend) : "f"(divisor));
  return dividend;
#else
  return dividend / divisor;
#endif
}

DS_JIT_DETAIL_INLINE float square_root(float value) {
#ifdef __CUDACC__
  asm("sqrt.approx.f32 %0, %0;" : "+f"(value));
  return value;
#else
  return sqrtf(value);
#endif
}

DS_JIT_DETAIL_INLINE bool is_skipped(const Step& step) {
  return step.overflow != nullptr && *step.overflow != 0;
}

// A step's settings for one parameter, completed with the values that are read from device memory.
struct Rule : Step {
  DS_JIT_DETAIL_INLINE Rule(const Step& step, const float* counter) : Step(step) {
    if (current_learning_rate != nullptr) learning_rate = *current_learning_rate;
    if (loss_scale != nullptr) unscaling = quotient(1, *loss_scale);
    if (counter != nullptr) steps_before = *counter;
    weight_retained = 1 - (learning_rate * decoupled_decay);
  }

  DS_JIT_DETAIL_INLINE float effective(float gradient, float weight) const {
    // Without a penalty the weight is masked out, since zero times an infinite weight would turn
    // the moments into NaN. A branch would make the compiler duplicate the whole loop.
    const float penalized = detail::float_from(detail::bits_of(weight) & penalty_mask);
    return (gradient * gradient_scale) + (l2_penalty * penalized);
  }

  unsigned penalty_mask = l2_penalty != 0 ? ~0U : 0U;
  float unscaling = 1;
  float steps_before = 0;
  float weight_retained;
};

// Adam's running averages of the gradient and of its square.
struct TwoAverages : Rule {
  static constexpr int kMoments = 2;

  DS_JIT_DETAIL_INLINE TwoAverages(const Step& step, const float* counter) : Rule(step, counter) {
    if (counter == nullptr) return;
    first_correction = quotient(-1, expm1f((steps_before + 1) * beta1.logarithm));
    second_correction = rsqrtf(-expm1f((steps_before + 1) * beta2.logarithm));
  }

  DS_JIT_DETAIL_INLINE void average(float gradient, float* moments) const {
    moments[0] = (beta1.value * moments[0]) + (beta1.complement * gradient);
    moments[1] = (beta2.value * moments[1]) + (beta2.complement * gradient * gradient);
  }

  DS_JIT_DETAIL_INLINE float descent(float first, float second) const {
    const float direction = quotient(first, (square_root(second) * second_correction) + epsilon);
    return learning_rate * first_correction * direction;
  }
};

struct Adam : TwoAverages {
  using TwoAverages::TwoAverages;

  DS_JIT_DETAIL_INLINE void operator()(float gradient, float& weight, float* moments) const {
    average(effective(gradient, weight), moments);
    weight = (weight_retained * weight) - descent(moments[0], moments[1]);
  }
};

// The third moment is the largest that the second has been.
struct Amsgrad : TwoAverages {
  static constexpr int kMoments = 3;
  using TwoAverages::TwoAverages;

  DS_JIT_DETAIL_INLINE void operator()(float gradient, float& weight, float* moments) const {
    average(effective(gradient, weight), moments);
    if (moments[1] > moments[2] || isnan(moments[1])) moments[2] = moments[1];
    weight = (weight_retained * weight) - descent(moments[0], moments[2]);
  }
};

// Takes back a step of Adam, given the same gradient.
struct UndoAdam : TwoAverages {
  using TwoAverages::TwoAverages;

  DS_JIT_DETAIL_INLINE void operator()(float gradient, float& weight, float* moments) const {
    weight = (weight + descent(moments[0], moments[1])) / weight_retained;
    gradient = effective(gradient, weight);
    moments[0] = (moments[0] - (beta1.complement * gradient)) / beta1.value;
    const float second = (moments[1] - (beta2.complement * gradient * gradient)) / beta2.value;
    moments[1] = second < 0 ? 0 : second;  // Rounding may make it negative.
  }
};

struct Lion : Rule {
  static constexpr int kMoments = 1;
  using Rule::Rule;

  DS_JIT_DETAIL_INLINE void operator()(float gradient, float& weight, float* moments) const {
    gradient *= gradient_scale;
    const float blend = (beta1.value * moments[0]) + (beta1.complement * gradient);
    const float sign = (blend > 0 ? 1.0F : 0.0F) - (blend < 0 ? 1.0F : 0.0F);
    weight = (weight_retained * weight) - (learning_rate * sign);
    moments[0] = (beta2.value * moments[0]) + (beta2.complement * gradient);
  }
};

struct Adagrad : Rule {
  static constexpr int kMoments = 1;

  DS_JIT_DETAIL_INLINE Adagrad(const Step& step, const float* counter) : Rule(step, counter) {
    learning_rate /=
        1 + ((steps_before < kLastCount ? steps_before : kLastCount) * learning_rate_decay);
  }

  DS_JIT_DETAIL_INLINE void operator()(float gradient, float& weight, float* moments) const {
    gradient = effective(gradient, weight);
    moments[0] += gradient * gradient;
    weight -= learning_rate * (gradient / (sqrtf(moments[0]) + epsilon));
  }
};

// Adam's moments, and an update that is scaled to the size of the whole parameter.
struct Lamb : TwoAverages {
  using TwoAverages::TwoAverages;

  // The update is computed from the moments after rounding to T, since those are what the last pass
  // reads.
  template <class T, class Rounding>
  DS_JIT_DETAIL_INLINE SquaredNorms advance(float gradient, float weight, T& first, T& second,
                                            const Rounding& rounding) const {
    float moments[] = {first, second};
    average(gradient * gradient_scale, moments);
    rounding.store(first, moments[0], kFirstMoment);
    rounding.store(second, moments[1], kFirstMoment + 1);
    const float change = update(weight, first, second);
    return {weight * weight, change * change};
  }

  DS_JIT_DETAIL_INLINE float update(float weight, float first, float second) const {
    return (first / (sqrtf(second + epsilon_under_root) + epsilon)) + (decoupled_decay * weight);
  }

  DS_JIT_DETAIL_INLINE float trust(SquaredNorms norms) const {
    if (norms.of_weights == 0 || norms.of_update == 0) return 1;
    const float ratio = sqrtf(norms.of_weights) / sqrtf(norms.of_update);
    return ratio > max_trust ? max_trust : (ratio < min_trust ? min_trust : ratio);
  }

  DS_JIT_DETAIL_INLINE float step_size(float trust) const {
    return learning_rate * first_correction / second_correction * trust;
  }
};

}  // namespace ds_jit::optimizers
