#include "python/bindings/core/op_binding.h"
#include "python/bindings/torch/api.h"
#include "python/bindings/torch/arrays.h"
#include "runtime/ops/quantization/floats.h"
#include "runtime/ops/quantization/ops.h"

namespace ds_jit::python::quantization {
namespace {

using namespace runtime::quantization;
using In = const Array&;
using Count = std::int64_t;

Array quantize_floats(In codes, In values, Count size, bool stochastic, int bits,
                      int mantissa_bits) {
  return encode_floats(torch_host(), codes, values, size, float_format(bits, mantissa_bits),
                       stochastic);
}

// DeepSpeed 0.16.4 to 0.16.7 pass scales that no kernel uses, and a group's bytes for its size.
Array quantize_beside_scales(In codes, In values, In /*scales*/, Count size, bool stochastic,
                             int bits, int mantissa_bits) {
  const FloatFormat format = float_format(bits, mantissa_bits);
  const bool is_bytes =
      codes.rank() == 2 && codes.columns() == size && values.size() != codes.shape[0] * size;
  if (is_bytes) size = (size - bytes_of_group(0, format)) * 8 / bits;
  return encode_floats(torch_host(), codes, values, size, format, stochastic);
}

void dequantize_floats(In values, In codes, In slices, Count size, int mantissa_bits,
                       int exponent_bits) {
  decode_floats(torch_host(), values, codes, slices, size,
                float_format(1 + exponent_bits + mantissa_bits, mantissa_bits));
}

// Each row of the bytes starts with a scale.
py::object get_scales(In bytes, Count groups) {
  constexpr auto kWidth = Count{ds_jit::quantization::kScaleBytes};
  if (bytes.rank() != 2 || bytes.element_bytes() != 1 || bytes.columns() < kWidth) {
    fail<ValueError>("the scales have the shape {}; pass those that quantize returned, as bytes",
                     bytes.shape.text());
  }
  runtime::require_between(groups, "num_groups", 0, bytes.shape[0]);
  return tensor_of(bytes.narrowed(0, 0, groups).narrowed(1, 0, kWidth))
      .attr("view")(TorchApi::get().module.attr("float32"));
}

// The signatures of different releases differ in length.
const OpBinding fp_quantizer_binding(fp_quantizer, [](py::module_& op) {
  define(op, "quantize(out, input, group_size, stochastic_rounding, q_bits, q_mantisa_bits, /)",
         quantize_floats);
  define(op,
         "quantize(out, input, scales, group_size, stochastic_rounding, q_bits, q_mantisa_bits, /)",
         quantize_beside_scales);
  define(op, "quantize(input, group_size, stochastic_rounding, q_bits, q_mantisa_bits, /)",
         [](In values, Count size, bool stochastic, int bits, int mantissa_bits) {
           return quantize_floats({}, values, size, stochastic, bits, mantissa_bits);
         });
  define(op, "dequantize(output, quantized_data, group_size, q_mantisa_bits, q_exponent_bits, /)",
         [](In values, In codes, Count size, int mantissa_bits, int exponent_bits) {
           dequantize_floats(values, codes, {}, size, mantissa_bits, exponent_bits);
         });
  define(
      op,
      "dequantize(output, quantized_data, scales, group_size, q_mantisa_bits, q_exponent_bits, /)",
      [](In values, In codes, In /*scales*/, Count size, int mantissa_bits, int exponent_bits) {
        dequantize_floats(values, codes, {}, size, mantissa_bits, exponent_bits);
      });
  define(op,
         "selective_dequantize(output, quantized_data, indexes, group_size, q_mantisa_bits, "
         "q_exponent_bits, /)",
         dequantize_floats);
  define(op, "get_scales(scales, num_groups, /)", get_scales);
});

}  // namespace
}  // namespace ds_jit::python::quantization
