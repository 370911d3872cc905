#include "runtime/ops/inference/layers.h"

#include "base/error.h"
#include "runtime/ops/inference/pointwise.h"

namespace ds_jit::runtime::inference {
namespace {

// An MLP has one of the two.
struct Nonlinearity {
  explicit Nonlinearity(int type) {
    using enum Activation;
    require_between(type, "the activation's type", 0, 4);
    (type < 3 ? plain : gate) = std::array{kNone, kTanhGelu, kRelu, kExactGelu, kSilu}[type];
  }

  Activation plain = Activation::kNone;
  Activation gate = Activation::kNone;
};

class Mlp {
 public:
  // Checks everything, and launches nothing.
  Mlp(const Operands& operands, std::int64_t inputs, const MlpWeights& weights)
      : nonlinearity_(weights.activation_type),
        up_(operands, inputs, weights.up, "weight_interm", weights.bias, nonlinearity_.plain),
        down_(operands, inner_size(), weights.down, "weight_out") {}

  template <class Input>
  Array operator()(const Input& input) const {
    return down_(up_(input), nonlinearity_.gate);
  }

 private:
  [[nodiscard]] std::int64_t inner_size() const {
    if (nonlinearity_.gate == Activation::kNone) return up_.outputs();
    return gated_size(up_.outputs(), "weight_interm");
  }

  Nonlinearity nonlinearity_;
  Linear up_, down_;
};

}  // namespace

Activation gate_of_type(int activation_type) {
  return Nonlinearity(require_between(activation_type, "a gated activation's type", 3, 4)).gate;
}

Norm::Weights layer_norm_of(const Array& gamma, const Array& beta, float epsilon) {
  if (!beta) fail<TypeError>("beta is None; pass a tensor, or use an RMS norm");
  return {gamma, beta, epsilon};
}

Array norm_of(Host& host, const Array& input, const Norm::Weights& weights, const Array& residual,
              const Array& bias) {
  return Norm(Operands(host, input, "input"), input, weights, residual, bias).run();
}

ArrayPair norm_and_sum(Host& host, const Array& input, const Norm::Weights& weights,
                       const Array& residual, const Array& bias) {
  const Operands operands(host, input, "input");
  const Array sum = operands.empty(input.shape);
  return {Norm(operands, input, weights, residual, bias).run(sum), sum};
}

Array product(Host& host, const Array& input, const Linear::Weight& weight, const Array& bias) {
  const Operands operands(host, input, "input");
  const Linear linear(operands, input.columns(), weight, "weight", bias);
  return linear(operands.contiguous(input, "input"));
}

ArrayPair normed_product(Host& host, const Array& input, const Norm::Weights& weights,
                         const Linear::Weight& weight, const Array& bias) {
  const Operands operands(host, input, "input");
  const Norm norm(operands, input, weights);
  return {Linear(operands, input.columns(), weight, "weight", bias)(norm), norm.output()};
}

Array mlp(Host& host, const Array& input, const MlpWeights& weights) {
  const Operands operands(host, input, "input");
  return Mlp(operands, input.columns(), weights)(operands.contiguous(input, "input"));
}

ArrayPair mlp_gemm(Host& host, const Array& input, const Array& residual, const Array& input_bias,
                   const Norm::Weights& norm_weights, const MlpWeights& weights,
                   bool after_attention) {
  const Operands operands(host, input, "input");
  operands.check(residual, "residual");
  const Norm norm = after_attention ? Norm(operands, input, norm_weights, residual, input_bias)
                                    : Norm(operands, residual, norm_weights);
  return {Mlp(operands, norm.input().columns(), weights)(norm), norm.output()};
}

ArrayPair rms_mlp_gemm(Host& host, const Array& input, const Array& residual, const Array& gamma,
                       float epsilon, const MlpWeights& weights) {
  const Operands operands(host, input, "input");
  operands.check(residual, "residual");
  operands.check_writable(residual, "residual");
  const Norm norm(operands, input, {gamma, {}, epsilon}, residual);
  const Mlp products(operands, input.columns(), weights);
  // Not fused, since some blocks would read the residual after another has written it.
  const Array output = products(norm.run(norm.residual()));
  operands.finish_writing(residual, norm.residual());
  return {output, residual};
}

}  // namespace ds_jit::runtime::inference
