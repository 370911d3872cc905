// The functions of transformer_inference that are built of norms and matrix products.

#include "runtime/ops/inference/layers.h"

#include "python/bindings/ops/inference/inference.h"
#include "runtime/ops/inference/heads.h"
#include "runtime/ops/inference/pointwise.h"

namespace ds_jit::python::inference {
namespace {

using namespace runtime::inference;
using In = const Array&;

void define_norms(py::module_& op) {
  define_for_each_dtype(op, "layer_norm(input, gamma, beta, epsilon, /)",
                        [](In input, In gamma, In beta, float epsilon) {
                          return norm_of(torch_host(), input, layer_norm_of(gamma, beta, epsilon));
                        });
  op.attr("layer_norm") = op.attr("layer_norm_fp32");
  define(op, "_layer_norm_residual(input, bias, residual, gamma, beta, epsilon, /)",
         [](In input, In bias, In residual, In gamma, In beta, float epsilon) {
           return norm_of(torch_host(), input, layer_norm_of(gamma, beta, epsilon), residual, bias);
         });
  define(op, "layer_norm_residual_store_pre_ln_res(input, bias, residual, gamma, beta, epsilon, /)",
         [](In input, In bias, In residual, In gamma, In beta, float epsilon) {
           return norm_and_sum(torch_host(), input, layer_norm_of(gamma, beta, epsilon), residual,
                               bias);
         });
  define(op, "rms_norm(input, gamma, epsilon, /)", [](In input, In gamma, float epsilon) {
    return norm_of(torch_host(), input, {gamma, {}, epsilon});
  });
  define(op, "pre_rms_norm(input, residual, gamma, epsilon, /)",
         [](In input, In residual, In gamma, float epsilon) {
           return norm_and_sum(torch_host(), input, {gamma, {}, epsilon}, residual, {});
         });
}

void define_products(py::module_& op) {
  define_for_each_dtype(op,
                        "qkv_gemm(input, weight, q_scale, bias, gamma, beta, epsilon, add_bias, "
                        "q_int8, transposed_mode, /)",
                        [](In input, In weight, In scales, In bias, In gamma, In beta,
                           float epsilon, bool biased, bool int8, bool transposed) {
                          return normed_product(
                              torch_host(), input, layer_norm_of(gamma, beta, epsilon),
                              {weight, scales, int8, transposed}, biased ? bias : Array());
                        });
  define_for_each_dtype(
      op, "rms_qkv_gemm(input, weight, q_scale, gamma, epsilon, q_int8, transposed_mode, /)",
      [](In input, In weight, In scales, In gamma, float epsilon, bool int8, bool transposed) {
        return normed_product(torch_host(), input, {gamma, {}, epsilon},
                              {weight, scales, int8, transposed}, {});
      });
  define_for_each_dtype(
      op, "vector_matmul(input, weight, async_op, q_scale, q_int8, transposed_mode, /)",
      [](In input, In weight, bool /*async_op*/, In scales, bool int8, bool transposed) {
        return product(torch_host(), input, {weight, scales, int8, transposed}, {});
      });
  define_for_each_dtype(op,
                        "linear_layer(input, weight, bias, add_bias, do_flash_attn, heads, "
                        "transposed_mode, rope_theta, /)",
                        [](In input, In weight, In bias, bool biased, bool as_heads, int heads,
                           bool transposed, float /*rope_theta*/) {
                          const Array output =
                              product(torch_host(), input, {weight, {}, false, transposed},
                                      biased ? bias : Array());
                          return as_heads ? stack_heads(torch_host(), output, heads) : output;
                        });
  define_for_each_dtype(
      op,
      "mlp_gemm(input, residual, input_bias, weight_interm, weight_out, bias, "
      "gamma, beta, epsilon, preln, mlp_after_attn, q_scale, q_scale_out, "
      "q_int8, activation_type, transposed_mode, /)",
      [](In input, In residual, In input_bias, In up, In down, In bias, In gamma, In beta,
         float epsilon, bool /*pre_norm*/, bool after_attention, In up_scales, In down_scales,
         bool int8, int activation, bool transposed) {
        return mlp_gemm(torch_host(), input, residual, input_bias,
                        layer_norm_of(gamma, beta, epsilon),
                        {{up, up_scales, int8, transposed},
                         bias,
                         activation,
                         {down, down_scales, int8, transposed}},
                        after_attention);
      });
  define_for_each_dtype(
      op,
      "rms_mlp_gemm(input, residual, weight_interm, weight_out, gamma, epsilon, "
      "q_scale, q_scale_out, q_int8, activation_type, transposed_mode, /)",
      [](In input, In residual, In up, In down, In gamma, float epsilon, In up_scales,
         In down_scales, bool int8, int activation, bool transposed) {
        return rms_mlp_gemm(torch_host(), input, residual, gamma, epsilon,
                            {{up, up_scales, int8, transposed},
                             {},
                             activation,
                             {down, down_scales, int8, transposed}});
      });
  define_for_each_dtype(op,
                        "fused_gemm_gelu(input, weight_interm, q_scale, bias, weight_out, "
                        "q_scale_out, q_int8, transposed_mode, /)",
                        [](In input, In up, In up_scales, In bias, In down, In down_scales,
                           bool int8, bool transposed) {
                          return mlp(torch_host(), input,
                                     {{up, up_scales, int8, transposed},
                                      bias,
                                      kGeluType,
                                      {down, down_scales, int8, transposed}});
                        });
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
    return gated_activation(torch_host(), input, bias, gate_of_type(type));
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
