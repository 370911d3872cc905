#include "python/bindings/ops/inference.h"

#include "python/bindings/ops.h"
#include "runtime/inference/kernels.h"
#include "runtime/inference/pointwise.h"

namespace ds_jit::python {
namespace {

using namespace runtime::inference;
using In = const Array&;

const OpBinding transformer("transformer_inference", transformer_inference_op, [](py::module_& op) {
  for (const auto& [stem, activation] :
       {std::pair<const char*, Activation>{"bias_add", Activation::kNone},
        {"bias_gelu", Activation::kTanhGelu},
        {"bias_relu", Activation::kRelu}}) {
    define_for_each_dtype(op, stem, [activation](In input, In bias) {
      return bias_activation(torch_framework(), input, bias, activation);
    });
  }
  define_for_each_dtype(op, "bias_residual", on_torch(bias_residual));
  define_for_each_dtype(op, "residual_add_bias", on_torch(residual_add_bias));
  op.def("_vector_add", on_torch(vector_add));
  op.def("moe_res_matmul", on_torch(mix_experts));
  define_attention(op);
  define_layers(op);
});

const OpBinding spatial("spatial_inference", spatial_inference_op, [](py::module_& op) {
  op.def("nhwc_bias_add", [](In input, In bias) {
    return add_channel_biases(torch_framework(), input, bias, {}, {});
  });
  op.def("nhwc_bias_add_add", [](In input, In bias, In other) {
    return add_channel_biases(torch_framework(), input, bias, other, {});
  });
  op.def("nhwc_bias_add_bias_add", on_torch(add_channel_biases));
});

}  // namespace
}  // namespace ds_jit::python
