#include "runtime/quantization/kernels.h"

#include "runtime/arrays/copy.h"
#include "runtime/arrays/operands.h"

namespace ds_jit::runtime::quantization {
namespace {

const KernelFamily& family(const char* file, std::string_view function, DTypes dtypes) {
  return KernelFamily::typed("quantization", file, function, dtypes);
}

}  // namespace

const Kernels& kernels() {
  using enum DType;
  static const Kernels all{
      .quantize = family("quantize.cu", "quantize", {kFloat16}),
      .quantize_8 = family("quantize.cu", "quantize_8", {kFloat16}),
      .quantize_4 = family("quantize.cu", "quantize_4", {kFloat16}),
      .quantize_short = family("quantize.cu", "quantize_short", {kFloat16}),
      .reduce = family("quantize.cu", "reduce", {kFloat16}),
      .dequantize = family("dequantize.cu", "dequantize", kFloatTypes),
      .dequantize_8 = family("dequantize.cu", "dequantize_8", {kFloat16}),
      .dequantize_4 = family("dequantize.cu", "dequantize_4", {kFloat16}),
      .dequantize_unsigned = family("dequantize.cu", "dequantize_unsigned", {kFloat16}),
      .round_to_levels = family("round.cu", "round_to_levels", {kFloat32, kFloat16}),
      .encode_floats = family("floats.cu", "encode_floats", {kFloat16, kBFloat16}),
      .encode_floats_randomly =
          family("floats.cu", "encode_floats_randomly", {kFloat16, kBFloat16}),
      .decode_floats = family("floats.cu", "decode_floats", {kFloat16, kBFloat16}),
      .decode_slices = family("floats.cu", "decode_slices", {kFloat16, kBFloat16})};
  return all;
}

const Op& quantizer_op() {
  const Kernels& own = kernels();
  static const Op op{{&own.quantize, &own.quantize_8, &own.quantize_4, &own.quantize_short,
                      &own.reduce, &own.dequantize, &own.dequantize_8, &own.dequantize_4,
                      &own.dequantize_unsigned, &own.round_to_levels, &copy_kernel()}};
  return op;
}

const Op& fp_quantizer_op() {
  const Kernels& own = kernels();
  static const Op op{{&own.encode_floats, &own.encode_floats_randomly, &own.decode_floats,
                      &own.decode_slices, &copy_kernel()}};
  return op;
}

}  // namespace ds_jit::runtime::quantization
