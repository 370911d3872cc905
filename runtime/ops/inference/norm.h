// Validates and launches the layer norms and RMS norms of the inference op.
#pragma once

#include "kernels_src/ops/inference/arguments.h"
#include "runtime/op_support/operands.h"

namespace ds_jit::runtime::inference {

using namespace ds_jit::inference;

extern const ShippedKernel normalize_kernel;

// A norm of input + residual + bias along the last axis: a layer norm, or without beta an RMS norm.
class Norm {
 public:
  struct Weights {
    Array gamma;
    Array beta;
    float epsilon;
  };

  // Checks everything but `output`, which is allocated if it is absent. Launches nothing.
  Norm(const Operands& operands, const Array& input, const Weights& weights,
       const Array& residual = {}, const Array& bias = {}, const Array& output = {});

  [[nodiscard]] const Array& input() const { return input_; }
  [[nodiscard]] const Array& residual() const { return residual_; }
  [[nodiscard]] const Array& output() const { return output_; }

  // Returns the arguments for another kernel that fuses this norm.
  [[nodiscard]] Normalization arguments() const;

  // Returns the output. If `sum` is given, it receives input + residual + bias. It may be the
  // residual itself.
  const Array& run(const Array& sum = {}) const;

 private:
  Host& host_;
  Array input_, residual_, bias_, gamma_, beta_, output_;
  float epsilon_;
};

}  // namespace ds_jit::runtime::inference
