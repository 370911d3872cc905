#include "runtime/ops/inference/norm.h"

#include "runtime/op_support/geometry.h"
#include "runtime/ops/inference/ops.h"

namespace ds_jit::runtime::inference {

const ShippedKernel normalize_kernel({.file = "ops/inference/norm.cu",
                                      .function = "inference::normalize",
                                      .variants = each_of(kFloatTypes),
                                      .ops = {&transformer_inference}});

Norm::Norm(const Operands& operands, const Array& input, const Weights& weights,
           const Array& residual, const Array& bias, const Array& output)
    : host_(operands.host()),
      input_(operands.contiguous(input, "input")),
      residual_(residual ? operands.with_shape(residual, "residual", input.shape) : Array()),
      bias_(operands.with_size_or_absent(bias, "bias", input.columns())),
      gamma_(operands.with_size(weights.gamma, "gamma", input.columns())),
      beta_(weights.beta ? operands.with_size(weights.beta, "beta", input.columns()) : Array()),
      output_(output ? output : operands.empty(input.shape)),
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
  launch(host_, normalize_kernel, input_, by_rows(norm.matrix, input_.dtype), norm);
  return output_;
}

}  // namespace ds_jit::runtime::inference
