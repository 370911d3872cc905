// Holds and validates the settings of an optimizer step.
#pragma once

#include <cstdint>

#include "kernels_src/ops/optimizers/step.h"

namespace ds_jit::runtime {

// Each optimizer reads only the members that apply to it.
struct Hyperparameters {
  double learning_rate = 0;
  double beta1 = 0;
  double beta2 = 0;
  double epsilon = 0;
  double weight_decay = 0;
  std::int64_t step = 1;  // The step number, for parameters that have no counter of their own.
  bool decoupled_decay = true;
  bool bias_correction = true;
  double gradient_scale = 1;
  double learning_rate_decay = 0;
  bool epsilon_under_root = false;
  double min_trust = 0;
  double max_trust = 0;

  // Throws ValueError, naming the setting as the Python API does.
  void validate() const;

  [[nodiscard]] optimizers::Step for_kernels() const;
};

}  // namespace ds_jit::runtime
