#include "runtime/inference/kernels.h"

#include "runtime/arrays/copy.h"
#include "runtime/arrays/operands.h"
#include "runtime/quantization/kernels.h"

namespace ds_jit::runtime::inference {
namespace {

const KernelFamily& family(const char* file, std::string_view function) {
  return KernelFamily::typed("inference", file, function, kFloatTypes);
}

const KernelFamily& with_own_and_int8_weights(const char* file, std::string_view function) {
  KernelFamily::Declaration declaration{"inference", file, function};
  for (const DType dtype : kFloatTypes) {
    declaration.variants.push_back({dtype, dtype});
    declaration.variants.push_back({dtype, DType::kInt8});
  }
  return KernelFamily::declare(std::move(declaration));
}

}  // namespace

const Kernels& kernels() {
  static const Kernels all{
      .sum = family("pointwise.cu", "sum"),
      .gate = family("pointwise.cu", "gate"),
      .normalize = family("norm.cu", "normalize"),
      .matvec = family("matvec.cu", "matvec"),
      .matvec_transposed = with_own_and_int8_weights("matvec.cu", "matvec_transposed"),
      .rotate = family("rotary.cu", "rotate"),
      .softmax = family("softmax.cu", "softmax"),
      .decode = family("decode.cu", "decode")};
  return all;
}

const Op& transformer_inference_op() {
  const Kernels& own = kernels();
  static const Op op{{&own.sum, &own.gate, &own.normalize, &own.matvec, &own.matvec_transposed,
                      &own.rotate, &own.softmax, &own.decode, &copy_kernel(),
                      &quantization::kernels().dequantize, &quantization::kernels().dequantize_8}};
  return op;
}

const Op& spatial_inference_op() {
  static const Op op{{&kernels().sum}};
  return op;
}

}  // namespace ds_jit::runtime::inference
