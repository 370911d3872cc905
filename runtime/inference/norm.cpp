#include "runtime/inference/norm.h"

#include "runtime/arrays/launch.h"
#include "runtime/inference/kernels.h"

namespace ds_jit::runtime::inference {

Norm::Norm(const Operands& operands, const Array& input, const Weights& weights,
           const Array& residual, const Array& bias)
    : framework_(operands.framework()),
      input_(operands.any(input, "input")),
      residual_(residual ? operands.shaped(residual, "residual", input.shape) : Array()),
      bias_(operands.sized_or_absent(bias, "bias", input.columns())),
      gamma_(operands.sized(weights.gamma, "gamma", input.columns())),
      beta_(weights.beta ? operands.sized(weights.beta, "beta", input.columns()) : Array()),
      output_(operands.empty(input.shape)),
      epsilon_(weights.epsilon) {}

Normalization Norm::arguments() const {
  return {.matrix = matrix_of(input_.rows(), input_.columns(), input_.dtype,
                              {input_.data, residual_.data, bias_.data, gamma_.data, beta_.data}),
          .input = input_.data,
          .residual = residual_.data,
          .bias = bias_.data,
          .gamma = gamma_.data,
          .beta = beta_.data,
          .epsilon = epsilon_,
          .output = output_.data};
}

const Array& Norm::run(const Array& sum) const {
  Normalization norm = arguments();
  norm.sum = sum.data;
  launch(framework_, kernels().normalize, input_, by_rows(norm.matrix, input_.dtype), norm);
  return output_;
}

}  // namespace ds_jit::runtime::inference
