#include "python/bindings/ops.h"
#include "python/bindings/torch_arrays.h"
#include "runtime/quantization/integers.h"
#include "runtime/quantization/kernels.h"

namespace ds_jit::python {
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
  op.def("quantize", [](In input, Count groups, int bits, Type type) {
    return quantize(torch_framework(), input, groups, format_of(bits, type));
  });
  for (const auto& [name, dtype] : {std::pair<const char*, DType>{"dequantize", DType::kFloat16},
                                    {"dequantize_fp32", DType::kFloat32}}) {
    op.def(name, [dtype](In codes, In parameters, Count groups, int bits, Type type) {
      return dequantize(torch_framework(), codes, parameters, groups, format_of(bits, type), dtype);
    });
  }
  for (const int bits : {4, 8}) {
    op.def(std::format("dequantize_int{}_to_half_experimental", bits).c_str(),
           [bits](In codes, In scales, In minimums, Count groups, Count size) {
             return dequantize_unsigned(torch_framework(), codes, scales, minimums, groups, size,
                                        bits);
           });
  }
}

void define_zero_plus_plus(py::module_& op) {
  op.def("swizzle_quant",
         [](In input, Count groups, int bits, Type type, int slices, int nodes, int devices) {
           return quantize_swizzled(torch_framework(), input, groups, format_of(bits, type),
                                    {slices, nodes, devices}, {});
         });
  op.def("loco_swizzle_quant", [](In input, In error, float decay, Count groups, int bits,
                                  Type type, int slices, int nodes, int devices) {
    return quantize_swizzled(torch_framework(), input, groups, format_of(bits, type),
                             {slices, nodes, devices}, feedback_of(error, decay));
  });
  op.def("quantized_reduction", [](In codes, In parameters, Count in_groups, Count out_groups,
                                   int bits, Type type, int devices) {
    return reduce(torch_framework(), {codes, parameters}, in_groups, out_groups,
                  format_of(bits, type), devices, {});
  });
  op.def("loco_quantized_reduction",
         [](In codes, In parameters, In error, float decay, Count in_groups, Count out_groups,
            int bits, Type type, int devices) {
           return reduce(torch_framework(), {codes, parameters}, in_groups, out_groups,
                         format_of(bits, type), devices, feedback_of(error, decay));
         });
}

void define_rounding(py::module_& op, bool stochastic, bool asymmetric) {
  for (const char* suffix : {"fp32", "fp16"}) {
    const std::string name = std::format("ds_{}quantize_{}{}", stochastic ? "sr_" : "",
                                         asymmetric ? "asym_" : "", suffix);
    op.def(name.c_str(), [=](In values, Count groups, int bits) {
      return round_to_levels(torch_framework(), values, groups, {bits, asymmetric}, stochastic);
    });
  }
}

const OpBinding quantizer_binding("quantizer", quantizer_op, [](py::module_& op) {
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
}  // namespace ds_jit::python
