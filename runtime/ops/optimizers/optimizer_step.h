// Validates and launches one optimizer step on a list of parameters.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/ops/optimizers/hyperparameters.h"
#include "runtime/ops/optimizers/multi_tensor.h"
#include "runtime/ops/optimizers/optimizers.h"

namespace ds_jit::runtime {

// Completes Lamb's norms when each row is a shard of a larger tensor. `norms` has a SquaredNorms
// for each share, and `shares` says how many of them belong to each row. Returns the address of the
// trust ratios of the rows that are not empty. It is called even if all are, as other ranks wait.
using TrustOfWholes =
    std::function<float*(const Array& norms, const std::vector<std::int64_t>& shares)>;

// Each list has one tensor for every parameter, and all are on one device.
struct StepTensors {
  std::span<const Tensor> gradients;
  std::span<const Tensor> weights;
  std::vector<std::span<const Tensor>> moments;
  std::span<const Tensor> weight_copies;  // Optional: the new weights in another dtype.

  // The rest are optional too. They are the addresses of single floats on that device, and are
  // described in optimizers::Step.
  std::span<float* const> counters;
  const float* learning_rate = nullptr;
  const float* loss_scale = nullptr;
  const float* overflow = nullptr;
  float* trust = nullptr;  // Receives Lamb's ratio for each parameter that is not empty.

  // Each parameter's number in its optimizer. Giving them asks for stochastic rounding, which needs
  // the counters too.
  std::span<const std::uint32_t> rounding_numbers;

  Rows::Naming naming;
  TrustOfWholes trust_of_wholes;      // Optional.
  bool known_to_be_disjoint = false;  // The caller has seen to it, with MemoryClaims.
};

// The constructor checks everything and loads the kernels, but changes no tensor. Several steps can
// therefore be validated before the first one runs.
class OptimizerStep {
 public:
  // Throws TypeError or ValueError for bad input. The tensors must outlive the step.
  OptimizerStep(Host& host, const Optimizer& optimizer, const Hyperparameters& hyperparameters,
                const StepTensors& tensors);

  void run() const;

 private:
  template <int Columns>
  void run_elementwise() const;
  void run_lamb() const;
  void run_lamb_on_shards() const;
  void launch_lamb(const optimizers::LambTable& table, const optimizers::LambLaunch& extra,
                   std::int64_t elements) const;
  void launch(int count, std::int64_t elements, unsigned threads,
              std::span<const Argument> arguments, bool may_start_early = false) const;

  Host& host_;
  bool needs_norms_;
  Rows rows_;
  std::span<float* const> counters_;
  std::span<const std::uint32_t> numbers_;
  float* trust_;
  TrustOfWholes trust_of_wholes_;
  optimizers::Step step_;
  const Kernel* kernel_ = nullptr;
};

// Gives each count of steps its next_count, unless `overflow` says that the step was skipped. Call
// it after all the steps that read those counts.
void advance_counters(Host& host, Device device, std::span<float* const> counters, bool stochastic,
                      const float* overflow);

}  // namespace ds_jit::runtime
