#pragma once

#include <cstdint>

#include "kernels_src/ops/optimizers/step.h"

namespace ds_jit::runtime {

// Each optimizer reads those that it has.
struct Hyperparameters {
  double learning_rate = 0;
  double beta1 = 0;
  double beta2 = 0;
  double epsilon = 0;
  double weight_decay = 0;
  std::int64_t step = 1;  // Of the parameters that have no counter.
  bool decoupled_decay = true;
  bool bias_correction = true;
  double gradient_scale = 1;
  double learning_rate_decay = 0;
  bool epsilon_under_root = false;
  double min_trust = 0;
  double max_trust = 0;

  // Throws ValueError, with the name that users know.
  void validate() const;

  [[nodiscard]] optimizers::Step for_kernels() const;
};

}  // namespace ds_jit::runtime
