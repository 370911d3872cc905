#include "runtime/ops/optimizers/hyperparameters.h"

#include <cmath>

#include "base/error.h"

namespace ds_jit::runtime {

void Hyperparameters::validate() const {
  const auto require = [](bool holds, const char* name, auto value, const char* range) {
    if (!holds) fail<ValueError>("{} is {}; it must be {}", name, value, range);
  };
  const auto is_fraction = [](double value) { return value >= 0 && value < 1; };
  // A schedule may end a hair below zero, and DeepSpeed takes that.
  require(std::isfinite(learning_rate), "lr", learning_rate, "finite");
  require(is_fraction(beta1), "beta1", beta1, "at least 0 and below 1");
  require(is_fraction(beta2), "beta2", beta2, "at least 0 and below 1");
  require(epsilon >= 0, "eps", epsilon, "0 or more");
  require(std::isfinite(weight_decay), "weight_decay", weight_decay, "finite");
  require(step >= 1 || !bias_correction, "step", step, "1 or more for bias correction");
  require(learning_rate_decay >= 0, "lr_decay", learning_rate_decay, "0 or more");
  require(max_trust >= 0, "max_coeff", max_trust, "0 or more");
  require(min_trust <= max_trust, "min_coeff", min_trust, "no more than max_coeff");
}

optimizers::Step Hyperparameters::for_kernels() const {
  const auto rounded = [](double value) { return static_cast<float>(value); };
  const auto correction = [&](double beta) {
    return bias_correction ? 1 - std::pow(beta, step) : 1;
  };
  const auto forms_of = [&](double beta) -> optimizers::Beta {
    return {rounded(beta), rounded(1 - beta), rounded(std::log(bias_correction ? beta : 0))};
  };
  return {
      .learning_rate = rounded(learning_rate),
      .learning_rate_decay = rounded(learning_rate_decay),
      // ClosedBfloat16 relies on a NaN without payload.
      .gradient_scale = std::isnan(gradient_scale) ? NAN : rounded(gradient_scale),
      .l2_penalty = rounded(decoupled_decay ? 0 : weight_decay),
      .decoupled_decay = rounded(decoupled_decay ? weight_decay : 0),
      .beta1 = forms_of(beta1),
      .beta2 = forms_of(beta2),
      .first_correction = rounded(1 / correction(beta1)),
      .second_correction = rounded(1 / std::sqrt(correction(beta2))),
      .epsilon = rounded(epsilon_under_root ? 0 : epsilon),
      .epsilon_under_root = rounded(epsilon_under_root ? epsilon : 0),
      .min_trust = rounded(min_trust),
      .max_trust = rounded(max_trust),
  };
}

}  // namespace ds_jit::runtime
