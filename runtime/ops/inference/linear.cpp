#include "runtime/ops/inference/linear.h"

#include "base/error.h"
#include "runtime/op_support/copy.h"
#include "runtime/op_support/cublas.h"
#include "runtime/op_support/geometry.h"
#include "runtime/ops/inference/ops.h"
#include "runtime/ops/inference/pointwise.h"
#include "runtime/ops/quantization/integers.h"

namespace ds_jit::runtime::inference {
namespace {

const ShippedKernel matvec_kernel({.file = "ops/inference/matvec.cu",
                                   .function = "inference::matvec",
                                   .variants = each_of(kFloatTypes),
                                   .ops = {&transformer_inference}});

// The input's dtype, and the weight's.
std::vector<TemplateArguments> with_own_and_int8_weights() {
  std::vector<TemplateArguments> variants;
  for (const DType dtype : kFloatTypes) {
    variants.insert(variants.end(), {{dtype, dtype}, {dtype, DType::kInt8}});
  }
  return variants;
}

const ShippedKernel matvec_transposed_kernel({.file = "ops/inference/matvec.cu",
                                              .function = "inference::matvec_transposed",
                                              .variants = with_own_and_int8_weights(),
                                              .ops = {&transformer_inference}});

// Every GPU gives a block 48 KiB, and the norm's reductions take a little.
constexpr std::int64_t kMaxStagedBytes = 47 << 10;

// Wide strips read whole cache lines, and narrow ones make blocks enough to fill a GPU.
int strip_for(std::int64_t packets) {
  constexpr std::int64_t kEnoughBlocks = 96;
  return packets >= 8 * kEnoughBlocks ? 8 : packets >= 4 * kEnoughBlocks ? 4 : 2;
}

// The first `groups` of them, as a vector.
Array scales_of(const Operands& operands, const Array& scales, std::int64_t groups,
                std::int64_t rows) {
  const Array all = operands.contiguous(scales, "q_scale", {DType::kFloat32});
  if (groups < 1 || groups > all.size() || rows % groups != 0) {
    fail<ValueError>(
        "an int8 weight of {} rows has {} groups and {} scales; the groups must divide the "
        "rows evenly, and each needs a scale",
        rows, groups, all.size());
  }
  return all.reshaped({all.size()}).narrowed(0, 0, groups);
}

Array dequantized(Host& host, const Array& weight, const Array& scales, DType dtype) {
  return quantization::dequantize(host, weight, scales, scales.size(), {.bits = 8}, dtype);
}

void multiply_or_zero(Host& host, const Array& left, const Array& right, const Array& output) {
  if (left.columns() == 0) return copy(host, left, output);  // The empty sum.
  multiply(host, left, right, 1, output);
}

}  // namespace

Linear::Linear(const Operands& operands, std::int64_t inputs, const Weight& weight,
               std::string_view name, const Array& bias, Activation activation)
    : host_(operands.host()),
      transposed_(weight.transposed || weight.int8),
      weight_(weight.int8 ? operands.contiguous(weight.values, name, {DType::kInt8})
                          : operands.contiguous(weight.values, name)),
      activation_(activation) {
  if (weight_.rank() != 2 || weight_.shape[transposed_ ? 1 : 0] != inputs) {
    fail<ValueError>(
        "{} has the shape {}; give it as {}", name, weight_.shape.text(),
        transposed_ ? format_text("[outputs, {}]", inputs) : format_text("[{}, outputs]", inputs));
  }
  if (transposed_) weight_ = weight_.transposed(0, 1);
  require_between(outputs(), "a weight's number of outputs", 0);
  if (weight.int8) {
    const std::int64_t groups = weight.scales.rank() == 0 ? 1 : weight.scales.shape[0];
    scales_ = scales_of(operands, weight.scales, groups, outputs());
  }
  bias_ = operands.with_size_or_absent(bias, "bias", outputs());
}

Array Linear::operator()(const Array& input, Activation gating) const {
  const Normalization source{
      .matrix = matrix_of(input.rows(), weight_.shape[0], input.dtype, {input.data}),
      .input = input.data};
  if (can_fuse(source.matrix, input.dtype)) return fused(input, source, gating);
  return in_steps(gating == Activation::kNone ? input : gate(host_, input, {}, gating));
}

Array Linear::operator()(const Norm& norm) const {
  const Normalization source = norm.arguments();
  if (!can_fuse(source.matrix, norm.input().dtype)) return in_steps(norm.run());
  return fused(norm.input(), source, Activation::kNone);
}

bool Linear::can_fuse(const gpu::Matrix& input, DType dtype) const {
  return input.rows > 0 && input.rows <= kMatvecRows && input.packed &&
         input.rows * input.columns * traits_of(dtype).size <= kMaxStagedBytes &&
         are_aligned({weight_.data}) && outputs() > 0 &&
         (transposed_ || outputs() % lanes_of(dtype) == 0);
}

Array Linear::fused(const Array& input, const Normalization& source, Activation gating) const {
  Array output = host_.empty(input.shape.with(-1, outputs()), input);
  const std::int64_t packets = outputs() / lanes_of(input.dtype);
  const Matvec matvec{.source = source,
                      .gate = gating,
                      .weight = weight_.data,
                      .outputs = static_cast<int>(outputs()),
                      .strip = strip_for(packets),
                      .scales = reinterpret_cast<const float*>(scales_.data),
                      .outputs_per_scale = static_cast<int>(outputs() / scales_.size()),
                      .bias = bias_.data,
                      .activation = activation_,
                      .output = output.data};
  cuda::Geometry geometry = in_blocks(
      transposed_ ? ceil_divide(outputs(), kMatvecWarps) : ceil_divide(packets, matvec.strip),
      kMatvecThreads / kMatvecRows, kMatvecRows);
  geometry.shared_bytes = std::max<std::int64_t>(
      source.matrix.rows * source.matrix.columns * input.element_bytes(), kMatvecScratchBytes);
  const Kernel& kernel =
      transposed_ ? matvec_transposed_kernel.on(input.device, {input.dtype, weight_.dtype})
                  : matvec_kernel.on(input.device, {input.dtype});
  launch(host_, kernel, input.device, geometry, matvec);
  return output;
}

Array Linear::in_steps(const Array& input) const {
  const Array weight =
      scales_ ? dequantized(host_, weight_.transposed(0, 1), scales_, input.dtype).transposed(0, 1)
              : weight_;
  Array output = host_.empty(input.shape.with(-1, outputs()), input);
  multiply_or_zero(host_, input.reshaped({input.rows(), input.columns()}), weight,
                   output.reshaped({input.rows(), outputs()}));
  if (bias_ || activation_ != Activation::kNone) add_bias(host_, output, bias_, activation_);
  return output;
}

Array dequantize_weight(Host& host, const Array& weight, const Array& scales, std::int64_t groups,
                        DType dtype) {
  const Operands operands(host, weight, "weight", {DType::kInt8});
  require_rank(weight, "weight", 2, "[outputs, inputs]");
  return dequantized(host, weight, scales_of(operands, scales, groups, weight.shape[0]), dtype);
}

Array dispatch_to_experts(Host& host, const Array& routes, const Array& tokens) {
  const Operands operands(host, routes, "Q");
  require_rank(routes, "Q", 3, "[tokens, experts, capacity]");
  require_rank(tokens, "W", 2, "[tokens, hidden]");
  const Array right = operands.with_shape(tokens, "W", {routes.shape[0], tokens.columns()});
  const std::int64_t slots = routes.shape[1] * routes.shape[2];
  const Array left = operands.contiguous(routes, "Q").reshaped({routes.shape[0], slots});
  Array output = operands.empty({routes.shape[1], routes.shape[2], tokens.columns()});
  multiply_or_zero(host, left.transposed(0, 1), right, output.reshaped({slots, tokens.columns()}));
  return output;
}

}  // namespace ds_jit::runtime::inference
