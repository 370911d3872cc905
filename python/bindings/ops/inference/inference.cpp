#include "python/bindings/ops/inference/inference.h"

#include "python/bindings/core/op_binding.h"
#include "runtime/ops/inference/ops.h"
#include "runtime/ops/inference/pointwise.h"

namespace ds_jit::python::inference {
namespace {

using namespace runtime::inference;
using In = const Array&;

const OpBinding transformer(transformer_inference, [](py::module_& op) {
  for (const auto& [stem, activation] :
       {std::pair<const char*, Activation>{"bias_add", Activation::kNone},
        {"bias_gelu", Activation::kTanhGelu},
        {"bias_relu", Activation::kRelu}}) {
    define_for_each_dtype(op, format_text("{}(input, bias, /)", stem),
                          [activation](In input, In bias) {
                            return bias_activation(torch_host(), input, bias, activation);
                          });
  }
  define_for_each_dtype(op, "bias_residual(input, residual, bias, /)", on_torch(bias_residual));
  define_for_each_dtype(op,
                        "residual_add_bias(hidden_state, residual, attention_output, "
                        "attention_bias, final_bias, mp_size, mlp_after_attn, add_bias, preln, /)",
                        on_torch(residual_add_bias));
  define(op, "_vector_add(a, b, gamma, /)", on_torch(vector_add));
  define(op, "moe_res_matmul(residual, coef, output, /)", on_torch(mix_experts));
  define_attention(op);
  define_layers(op);
});

const OpBinding spatial(spatial_inference, [](py::module_& op) {
  define(op, "nhwc_bias_add(input, bias, /)",
         [](In input, In bias) { return add_channel_biases(torch_host(), input, bias, {}, {}); });
  define(op, "nhwc_bias_add_add(input, bias, other, /)", [](In input, In bias, In other) {
    return add_channel_biases(torch_host(), input, bias, other, {});
  });
  define(op, "nhwc_bias_add_bias_add(input, bias, other, other_bias, /)",
         on_torch(add_channel_biases));
});

}  // namespace
}  // namespace ds_jit::python::inference
