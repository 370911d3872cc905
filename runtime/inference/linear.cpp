#include "runtime/inference/linear.h"

#include "base/error.h"
#include "runtime/arrays/copy.h"
#include "runtime/arrays/launch.h"
#include "runtime/inference/kernels.h"
#include "runtime/inference/pointwise.h"
#include "runtime/quantization/integers.h"

namespace ds_jit::runtime::inference {
namespace {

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
  const Array all = operands.any(scales, "q_scale", {DType::kFloat32});
  if (groups < 1 || groups > all.size() || rows % groups != 0) {
    fail<ValueError>(
        "an int8 weight of {} rows has {} groups and {} scales; give each group equally many rows, "
        "and a scale",
        rows, groups, all.size());
  }
  return all.reshaped({all.size()}).narrowed(0, 0, groups);
}

Array dequantized(Framework& framework, const Array& weight, const Array& scales, DType dtype) {
  return quantization::dequantize(framework, weight, scales, scales.size(), {.bits = 8}, dtype);
}

void multiply(Framework& framework, const Array& left, const Array& right, const Array& output) {
  if (left.columns() == 0) return copy(framework, left, output);  // The empty sum.
  framework.multiply(left, right, 1, output);
}

}  // namespace

Linear::Linear(const Operands& operands, std::int64_t inputs, const Weight& weight,
               std::string_view name, const Array& bias, Activation activation)
    : framework_(operands.framework()),
      transposed_(weight.transposed || weight.int8),
      weight_(weight.int8 ? operands.any(weight.values, name, {DType::kInt8})
                          : operands.any(weight.values, name)),
      activation_(activation) {
  if (weight_.rank() != 2 || weight_.shape[transposed_ ? 1 : 0] != inputs) {
    fail<ValueError>(
        "{} has the shape {}; give it as {}", name, weight_.shape.text(),
        transposed_ ? std::format("[outputs, {}]", inputs) : std::format("[{}, outputs]", inputs));
  }
  if (transposed_) weight_ = weight_.transposed(0, 1);
  require_between(outputs(), "a weight's number of outputs", 0);
  if (weight.int8) {
    const std::int64_t groups = weight.scales.rank() == 0 ? 1 : weight.scales.shape[0];
    scales_ = scales_of(operands, weight.scales, groups, outputs());
  }
  bias_ = operands.sized_or_absent(bias, "bias", outputs());
}

Array Linear::operator()(const Array& input, Activation gating) const {
  const Normalization source{
      .matrix = matrix_of(input.rows(), weight_.shape[0], input.dtype, {input.data}),
      .input = input.data};
  if (can_fuse(source.matrix, input.dtype)) return fused(input, source, gating);
  return in_steps(gating == Activation::kNone ? input : gate(framework_, input, {}, gating));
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
  Array output = framework_.empty(input.shape.with(-1, outputs()), input);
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
  const Kernel& kernel = transposed_
                             ? *kernels().matvec_transposed.find({{input.dtype, weight_.dtype}})
                             : kernels().matvec.for_dtype(input.dtype);
  launch_bytes(framework_, kernel, input.device, geometry, bytes_of(matvec));
  return output;
}

Array Linear::in_steps(const Array& input) const {
  const Array weight =
      scales_
          ? dequantized(framework_, weight_.transposed(0, 1), scales_, input.dtype).transposed(0, 1)
          : weight_;
  Array output = framework_.empty(input.shape.with(-1, outputs()), input);
  multiply(framework_, input.reshaped({input.rows(), input.columns()}), weight,
           output.reshaped({input.rows(), outputs()}));
  if (bias_ || activation_ != Activation::kNone) add_bias(framework_, output, bias_, activation_);
  return output;
}

Array dequantize_weight(Framework& framework, const Array& weight, const Array& scales,
                        std::int64_t groups, DType dtype) {
  const Operands operands(framework, weight, "weight", {DType::kInt8});
  require_rank(weight, "weight", 2, "[outputs, inputs]");
  return dequantized(framework, weight, scales_of(operands, scales, groups, weight.shape[0]),
                     dtype);
}

Array dispatch_to_experts(Framework& framework, const Array& routes, const Array& tokens) {
  const Operands operands(framework, routes, "Q");
  require_rank(routes, "Q", 3, "[tokens, experts, capacity]");
  require_rank(tokens, "W", 2, "[tokens, hidden]");
  const Array right = operands.shaped(tokens, "W", {routes.shape[0], tokens.columns()});
  const std::int64_t slots = routes.shape[1] * routes.shape[2];
  const Array left = operands.any(routes, "Q").reshaped({routes.shape[0], slots});
  Array output = operands.empty({routes.shape[1], routes.shape[2], tokens.columns()});
  multiply(framework, left.transposed(0, 1), right, output.reshaped({slots, tokens.columns()}));
  return output;
}

}  // namespace ds_jit::runtime::inference
