#include "python/bindings/core/op_binding.h"
#include "python/bindings/torch/arrays.h"
#include "runtime/ops/quantization/integers.h"
#include "runtime/ops/quantization/ops.h"

namespace ds_jit::python::quantization {
namespace {

using namespace runtime::quantization;
using In = const Array&;
using Count = std::int64_t;

enum class Type : std::uint8_t { kSymmetric, kAsymmetric };

IntegerFormat format_of(int bits, Type type) { return {bits, type == Type::kAsymmetric}; }

Feedback feedback_of(In error, float decay) {
  if (!error) fail<TypeError>("error_feedback is None; pass a tensor of zeros the first time");
  return {error, decay};
}

void define_packing(py::module_& op) {
  define(op, "quantize(input, groups, num_bits, quant_type, /)",
         [](In input, Count groups, int bits, Type type) {
           return quantize(torch_host(), input, groups, format_of(bits, type));
         });
  for (const auto& [name, dtype] : {std::pair<const char*, DType>{"dequantize", DType::kFloat16},
                                    {"dequantize_fp32", DType::kFloat32}}) {
    define(op, format_text("{}(quantized_data, parameters, groups, num_bits, quant_type, /)", name),
           [dtype](In codes, In parameters, Count groups, int bits, Type type) {
             return dequantize(torch_host(), codes, parameters, groups, format_of(bits, type),
                               dtype);
           });
  }
  for (const int bits : {4, 8}) {
    define(op,
           format_text("dequantize_int{}_to_half_experimental(quantized_data, scales, minimums, "
                       "num_group, group_size, /)",
                       bits),
           [bits](In codes, In scales, In minimums, Count groups, Count size) {
             return dequantize_unsigned(torch_host(), codes, scales, minimums, groups, size, bits);
           });
  }
}

void define_zero_plus_plus(py::module_& op) {
  define(op,
         "swizzle_quant(input, groups, num_bits, quant_type, pipeline_size, nodes, "
         "devices_per_node, /)",
         [](In input, Count groups, int bits, Type type, int slices, int nodes, int devices) {
           return quantize_swizzled(torch_host(), input, groups, format_of(bits, type),
                                    {slices, nodes, devices}, {});
         });
  define(op,
         "loco_swizzle_quant(input, error_feedback, err_beta, groups, num_bits, quant_type, "
         "pipeline_size, nodes, devices_per_node, /)",
         [](In input, In error, float decay, Count groups, int bits, Type type, int slices,
            int nodes, int devices) {
           return quantize_swizzled(torch_host(), input, groups, format_of(bits, type),
                                    {slices, nodes, devices}, feedback_of(error, decay));
         });
  define(op,
         "quantized_reduction(quantized_data, parameters, in_groups, out_groups, num_bits, "
         "quant_type, devices_per_node, /)",
         [](In codes, In parameters, Count in_groups, Count out_groups, int bits, Type type,
            int devices) {
           return reduce(torch_host(), {codes, parameters}, in_groups, out_groups,
                         format_of(bits, type), devices, {});
         });
  define(op,
         "loco_quantized_reduction(quantized_data, parameters, error_feedback, err_beta, "
         "in_groups, out_groups, num_bits, quant_type, devices_per_node, /)",
         [](In codes, In parameters, In error, float decay, Count in_groups, Count out_groups,
            int bits, Type type, int devices) {
           return reduce(torch_host(), {codes, parameters}, in_groups, out_groups,
                         format_of(bits, type), devices, feedback_of(error, decay));
         });
}

void define_rounding(py::module_& op, bool stochastic, bool asymmetric) {
  for (const char* suffix : {"fp32", "fp16"}) {
    const std::string name = format_text("ds_{}quantize_{}{}", stochastic ? "sr_" : "",
                                         asymmetric ? "asym_" : "", suffix);
    define(op, name + "(input, groups, num_bits, /)", [=](In values, Count groups, int bits) {
      return round_to_levels(torch_host(), values, groups, {bits, asymmetric}, stochastic);
    });
  }
}

const OpBinding quantizer_binding(quantizer, [](py::module_& op) {
  py::enum_<Type>(op, "QuantizationType", py::module_local())
      .value("Symmetric", Type::kSymmetric)
      .value("Asymmetric", Type::kAsymmetric)
      .export_values();
  define_packing(op);
  define_zero_plus_plus(op);
  for (const bool stochastic : {false, true}) {
    for (const bool asymmetric : {false, true}) define_rounding(op, stochastic, asymmetric);
  }
});

}  // namespace
}  // namespace ds_jit::python::quantization
