// The functions of transformer_inference that are built of norms and matrix products.

#include "python/bindings/ops/inference/inference.h"
#include "runtime/ops/inference/heads.h"
#include "runtime/ops/inference/linear.h"
#include "runtime/ops/inference/pointwise.h"

namespace ds_jit::python::inference {
namespace {

using namespace runtime::inference;
using runtime::Operands;
using In = const Array&;
using Pair = std::array<Array, 2>;

Operands starting_with(In input) { return {torch_host(), input, "input"}; }

// Which of the two an MLP has, by DeepSpeed's ActivationFuncType.
struct Nonlinearity {
  explicit Nonlinearity(int type) {
    using enum Activation;
    runtime::require_between(type, "the activation's type", 0, 4);
    (type < 3 ? plain : gate) = std::array{kNone, kTanhGelu, kRelu, kExactGelu, kSilu}[type];
  }

  Activation plain = Activation::kNone;
  Activation gate = Activation::kNone;
};

class Mlp {
 public:
  Mlp(const Operands& operands, In input, const Linear::Weight& up, In bias, int activation,
      const Linear::Weight& down)
      : nonlinearity_(activation),
        up_(operands, input.columns(), up, "weight_interm", bias, nonlinearity_.plain),
        down_(operands, inner_size(), down, "weight_out") {}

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

// Without beta it would be an RMS norm.
Norm::Weights layer_norm_of(In gamma, In beta, float epsilon) {
  if (!beta) fail<TypeError>("beta is None; pass a tensor, or use an RMS norm");
  return {gamma, beta, epsilon};
}

Pair norm_and_sum(In input, const Norm::Weights& weights, In residual, In bias) {
  const Operands operands = starting_with(input);
  const Array sum = operands.empty(input.shape);
  return {Norm(operands, input, weights, residual, bias).run(sum), sum};
}

Pair normed_product(In input, const Norm::Weights& weights, const Linear::Weight& weight, In bias) {
  const Operands operands = starting_with(input);
  const Norm norm(operands, input, weights);
  return {Linear(operands, input.columns(), weight, "weight", bias)(norm), norm.output()};
}

Array product(In input, const Linear::Weight& weight, In bias) {
  const Operands operands = starting_with(input);
  return Linear(operands, input.columns(), weight, "weight",
                bias)(operands.contiguous(input, "input"));
}

Pair mlp_gemm(In input, In residual, In input_bias, In up, In down, In bias, In gamma, In beta,
              float epsilon, bool /*pre_norm*/, bool after_attention, In up_scales, In down_scales,
              bool int8, int activation, bool transposed) {
  const Operands operands = starting_with(input);
  const Norm::Weights weights = layer_norm_of(gamma, beta, epsilon);
  operands.check(residual, "residual");
  const Norm norm = after_attention ? Norm(operands, input, weights, residual, input_bias)
                                    : Norm(operands, residual, weights);
  const Mlp mlp(operands, norm.input(), {up, up_scales, int8, transposed}, bias, activation,
                {down, down_scales, int8, transposed});
  return {mlp(norm), norm.output()};
}

// Adds the input to the residual, in place.
Pair rms_mlp_gemm(In input, In residual, In up, In down, In gamma, float epsilon, In up_scales,
                  In down_scales, bool int8, int activation, bool transposed) {
  const Operands operands = starting_with(input);
  operands.check(residual, "residual");
  const Norm norm(operands, input, {gamma, {}, epsilon}, residual);
  const Mlp mlp(operands, input, {up, up_scales, int8, transposed}, {}, activation,
                {down, down_scales, int8, transposed});
  // Not fused, since some blocks would read the residual after another has written it.
  const Array output = mlp(norm.run(norm.residual()));
  operands.finish_writing(residual, norm.residual());
  return {output, residual};
}

Array fused_gemm_gelu(In input, In up, In up_scales, In bias, In down, In down_scales, bool int8,
                      bool transposed) {
  const Operands operands = starting_with(input);
  const Mlp mlp(operands, input, {up, up_scales, int8, transposed}, bias, 1,
                {down, down_scales, int8, transposed});
  return mlp(operands.contiguous(input, "input"));
}

void define_norms(py::module_& op) {
  define_for_each_dtype(
      op, "layer_norm(input, gamma, beta, epsilon, /)",
      [](In input, In gamma, In beta, float epsilon) {
        return Array(Norm(starting_with(input), input, layer_norm_of(gamma, beta, epsilon)).run());
      });
  op.attr("layer_norm") = op.attr("layer_norm_fp32");
  define(op, "_layer_norm_residual(input, bias, residual, gamma, beta, epsilon, /)",
         [](In input, In bias, In residual, In gamma, In beta, float epsilon) {
           const Norm::Weights weights = layer_norm_of(gamma, beta, epsilon);
           return Array(Norm(starting_with(input), input, weights, residual, bias).run());
         });
  define(op, "layer_norm_residual_store_pre_ln_res(input, bias, residual, gamma, beta, epsilon, /)",
         [](In input, In bias, In residual, In gamma, In beta, float epsilon) {
           return norm_and_sum(input, layer_norm_of(gamma, beta, epsilon), residual, bias);
         });
  define(op, "rms_norm(input, gamma, epsilon, /)", [](In input, In gamma, float epsilon) {
    return Array(Norm(starting_with(input), input, {gamma, {}, epsilon}).run());
  });
  define(op, "pre_rms_norm(input, residual, gamma, epsilon, /)",
         [](In input, In residual, In gamma, float epsilon) {
           return norm_and_sum(input, {gamma, {}, epsilon}, residual, {});
         });
}

void define_products(py::module_& op) {
  define_for_each_dtype(op,
                        "qkv_gemm(input, weight, q_scale, bias, gamma, beta, epsilon, add_bias, "
                        "q_int8, transposed_mode, /)",
                        [](In input, In weight, In scales, In bias, In gamma, In beta,
                           float epsilon, bool biased, bool int8, bool transposed) {
                          return normed_product(input, layer_norm_of(gamma, beta, epsilon),
                                                {weight, scales, int8, transposed},
                                                biased ? bias : Array());
                        });
  define_for_each_dtype(
      op, "rms_qkv_gemm(input, weight, q_scale, gamma, epsilon, q_int8, transposed_mode, /)",
      [](In input, In weight, In scales, In gamma, float epsilon, bool int8, bool transposed) {
        return normed_product(input, {gamma, {}, epsilon}, {weight, scales, int8, transposed}, {});
      });
  define_for_each_dtype(
      op, "vector_matmul(input, weight, async_op, q_scale, q_int8, transposed_mode, /)",
      [](In input, In weight, bool /*async_op*/, In scales, bool int8, bool transposed) {
        return product(input, {weight, scales, int8, transposed}, {});
      });
  define_for_each_dtype(op,
                        "linear_layer(input, weight, bias, add_bias, do_flash_attn, heads, "
                        "transposed_mode, rope_theta, /)",
                        [](In input, In weight, In bias, bool biased, bool as_heads, int heads,
                           bool transposed, float /*rope_theta*/) {
                          const Array output = product(input, {weight, {}, false, transposed},
                                                       biased ? bias : Array());
                          return as_heads ? stack_heads(torch_host(), output, heads) : output;
                        });
  define_for_each_dtype(op,
                        "mlp_gemm(input, residual, input_bias, weight_interm, weight_out, bias, "
                        "gamma, beta, epsilon, preln, mlp_after_attn, q_scale, q_scale_out, "
                        "q_int8, activation_type, transposed_mode, /)",
                        mlp_gemm);
  define_for_each_dtype(op,
                        "rms_mlp_gemm(input, residual, weight_interm, weight_out, gamma, epsilon, "
                        "q_scale, q_scale_out, q_int8, activation_type, transposed_mode, /)",
                        rms_mlp_gemm);
  define_for_each_dtype(op,
                        "fused_gemm_gelu(input, weight_interm, q_scale, bias, weight_out, "
                        "q_scale_out, q_int8, transposed_mode, /)",
                        fused_gemm_gelu);
  define_for_each_dtype(op, "einsum_sec_sm_ecm(Q, W, /)", on_torch(dispatch_to_experts));
  // DeepSpeed's Python asks for these two, and its own op lacks them.
  op.attr("vector_matmul_int8") = op.attr("vector_matmul_fp16");
  op.attr("fused_gemm_gelu_int8") = op.attr("fused_gemm_gelu_fp16");
}

}  // namespace

void define_layers(py::module_& op) {
  define_norms(op);
  define_products(op);
  define(op, "gated_activation(input, bias, activation_type, /)", [](In input, In bias, int type) {
    runtime::require_between(type, "a gated activation's type", 3, 4);
    return gated_activation(torch_host(), input, bias, Nonlinearity(type).gate);
  });
  for (const auto& [name, dtype] :
       {std::pair<const char*, DType>{"dequantize_fp32", DType::kFloat32},
        {"dequantize_fp16", DType::kFloat16},
        {"dequantize_bf16", DType::kBFloat16}}) {
    define(op, format_text("{}(weight, q_scale, groups, /)", name),
           [dtype](In weight, In scales, std::int64_t groups) {
             return dequantize_weight(torch_host(), weight, scales, groups, dtype);
           });
  }
}

}  // namespace ds_jit::python::inference
