// Validates and launches the work of DeepSpeed's Reflow, which takes each step twice: a preview
// writes only the new weights, in 16 bits, and a commit later updates the fp32 state.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/ops/optimizers/hyperparameters.h"
#include "runtime/ops/optimizers/optimizers.h"

namespace ds_jit::runtime {

struct ReflowOptimizer {
  const Optimizer& rule;
  // Their template arguments are the dtypes of the gradients and of the moments.
  ShippedKernel preview;
  ShippedKernel commit;
};

extern const ReflowOptimizer reflow_adam;
extern const ReflowOptimizer reflow_lion;

extern const Op reflow_cpu_adam_op;
extern const Op reflow_cpu_lion_op;

struct ReflowTensors {
  Tensor gradients;
  Tensor weights;
  std::vector<Tensor> moments;
  std::optional<Tensor> preview;  // Receives the new weights. Without it, the step is a commit.
};

class ReflowStep {
 public:
  // Checks everything and loads the kernel, but changes no tensor. Throws TypeError or ValueError.
  ReflowStep(Host& host, const ReflowOptimizer& optimizer, const Hyperparameters& hyperparameters,
             ReflowTensors tensors);

  void run() const { run(0, tensors_.weights.length); }
  void run(std::int64_t start, std::int64_t length) const;

 private:
  Host& host_;
  ReflowTensors tensors_;
  optimizers::Step step_;
  const Kernel* kernel_ = nullptr;
};

// sums += terms, for 16-bit gradients.
void accumulate_gradients(Host& host, const Tensor& sums, const Tensor& terms);

}  // namespace ds_jit::runtime
