#include "runtime/quantization/integers.h"

#include "runtime/arrays/launch.h"
#include "runtime/quantization/groups.h"
#include "runtime/quantization/kernels.h"

namespace ds_jit::runtime::quantization {
namespace {

constexpr DType kValueType = DType::kFloat16;

int values_per_byte(int bits) {
  if (bits != 4 && bits != 8) fail<ValueError>("the bit width is {}; give 4 or 8", bits);
  return 8 / bits;
}

Extents parameter_shape(std::int64_t groups, const IntegerFormat& format) {
  return {groups, format.asymmetric ? 2 : 1};
}

Extents divided(const Extents& shape, std::int64_t divisor) {
  if (shape[-1] % divisor != 0) {
    fail<ValueError>("the last dimension of {} is no multiple of {}; flatten or pad the tensor",
                     shape.text(), divisor);
  }
  return shape.with(-1, shape[-1] / divisor);
}

Integers integers_of(const CodesAndParameters& arrays, const IntegerFormat& format) {
  return {arrays[0].data, reinterpret_cast<float*>(arrays[1].data), format.bits, format.asymmetric};
}

CodesAndParameters checked(const Operands& operands, const CodesAndParameters& given,
                           std::int64_t groups, const IntegerFormat& format) {
  return {operands.any(given[0], "the quantized data"),
          operands.sized(given[1], "the quantization parameters",
                         parameter_shape(groups, format).product(), {DType::kFloat32})};
}

std::pair<const KernelFamily&, cuda::Geometry> plan_for(const Quantization& job) {
  const cuda::Geometry usual = by_rows(job.matrix, kValueType, kLooseLanes);
  const int size = job.matrix.columns;
  if (job.parts > 0) return {kernels().reduce, usual};
  if (!job.matrix.packed || job.error != nullptr) return {kernels().quantize, usual};
  if (size <= kMaxShortGroup && size % kRunLength == 0) {
    return {kernels().quantize_short, by_rows(job.matrix, size / kRunLength)};
  }
  return {job.output.bits == 8 ? kernels().quantize_8 : kernels().quantize_4, usual};
}

const KernelFamily& kernel_for(const Dequantization& job, DType dtype) {
  if (job.scales != nullptr) return kernels().dequantize_unsigned;
  if (!job.matrix.packed || dtype != kValueType) return kernels().dequantize;
  return job.input.bits == 8 ? kernels().dequantize_8 : kernels().dequantize_4;
}

// `job` says where the values come from.
CodesAndParameters encode(const Operands& operands, Quantization job, const Extents& shape,
                          std::int64_t groups, const IntegerFormat& format,
                          const Feedback& feedback) {
  const std::int64_t values = shape.product() * values_per_byte(format.bits);
  const Array error = feedback.error
                          ? operands.sized(feedback.error, "error_feedback", values, {kValueType})
                          : Array();
  job.matrix = matrix_of(groups, group_size(values, groups, kLooseLanes), kValueType,
                         {job.input, job.addends.codes, error.data});
  if (values == 0 && groups > 0) fail<ValueError>("there are no values; give 0 groups, too");
  job.matrix.packed = job.matrix.packed && job.part_group % lanes_of(kValueType) == 0;
  job.error = error.data;
  job.error_decay = feedback.decay;

  CodesAndParameters output{operands.empty(shape, DType::kInt8),
                            operands.empty(parameter_shape(groups, format), DType::kFloat32)};
  job.output = integers_of(output, format);
  const auto [kernel, geometry] = plan_for(job);
  launch(operands.framework(), kernel, output[0], geometry, job);
  if (error) operands.finish_writing(feedback.error, error);
  return output;
}

void decode(Framework& framework, Dequantization job, std::int64_t groups, const Array& output) {
  job.matrix = matrix_of(groups, group_size(output.size(), groups, kLooseLanes), output.dtype,
                         {job.input.codes});
  job.output = output.data;
  const int lanes = job.matrix.packed ? lanes_of(output.dtype) : kLooseLanes;
  launch(framework, kernel_for(job, output.dtype), output,
         by_sweep(job.matrix, lanes, kIntegerSweep), job);
}

}  // namespace

CodesAndParameters quantize(Framework& framework, const Array& input, std::int64_t groups,
                            const IntegerFormat& format) {
  const Operands operands(framework, input, "input", {kValueType});
  const Array values = operands.any(input, "input");
  return encode(operands, {.input = values.data, .swizzle = {1, 1, 1, 1}},
                divided(input.shape, values_per_byte(format.bits)), groups, format, {});
}

CodesAndParameters quantize_swizzled(Framework& framework, const Array& input, std::int64_t groups,
                                     const IntegerFormat& format, const Topology& topology,
                                     const Feedback& feedback) {
  constexpr std::int64_t kMost = 1 << 20;
  const Operands operands(framework, input, "input", {kValueType});
  const auto [slices, nodes, devices] = topology;
  const std::int64_t runs = std::int64_t{require_between(slices, "pipeline_size", 1, kMost)} *
                            require_between(nodes, "nodes", 1, kMost) *
                            require_between(devices, "devices_per_node", 1, kMost);
  if (groups % runs != 0) {
    fail<ValueError>(
        "groups is {}; give a multiple of pipeline_size * nodes * devices_per_node, {}", groups,
        runs);
  }
  const Array values = operands.any(input, "input");
  return encode(operands,
                {.input = values.data, .swizzle = {nodes, devices, slices, groups / runs}},
                divided({input.size()}, values_per_byte(format.bits)), groups, format, feedback);
}

CodesAndParameters reduce(Framework& framework, const CodesAndParameters& input,
                          std::int64_t input_groups, std::int64_t output_groups,
                          const IntegerFormat& format, int parts, const Feedback& feedback) {
  const Operands operands(framework, input[0], "the quantized data", kByteTypes);
  if (input_groups % require_between(parts, "devices_per_node", 1) != 0) {
    fail<ValueError>("in_groups is {}; give a multiple of devices_per_node, {}", input_groups,
                     parts);
  }
  const std::int64_t values = input[0].size() * values_per_byte(format.bits);
  const int size = require_between(group_size(values, input_groups, kLooseLanes), "a group", 0);
  const CodesAndParameters addends = checked(operands, input, input_groups, format);
  return encode(operands,
                {.addends = integers_of(addends, format), .parts = parts, .part_group = size},
                divided(input[0].shape, parts), output_groups, format, feedback);
}

Array dequantize(Framework& framework, const Array& codes, const Array& parameters,
                 std::int64_t groups, const IntegerFormat& format, DType dtype) {
  const Operands operands(framework, codes, "the quantized data", kByteTypes);
  const Extents shape = codes.shape.with(-1, codes.columns() * values_per_byte(format.bits));
  const CodesAndParameters input = checked(operands, {codes, parameters}, groups, format);
  Array output = operands.empty(shape, dtype);
  decode(framework, {.input = integers_of(input, format)}, groups, output);
  return output;
}

Array dequantize_unsigned(Framework& framework, const Array& codes, const Array& scales,
                          const Array& minimums, std::int64_t groups, std::int64_t size, int bits) {
  const Operands operands(framework, codes, "the quantized data", kByteTypes);
  const Extents shape{require_between(groups, "num_group", 0),
                      require_between(size, "group_size", 0)};
  const std::array given{
      operands.sized(codes, "the quantized data", divided(shape, values_per_byte(bits)).product()),
      operands.sized(scales, "the scales", groups, {kValueType}),
      operands.sized(minimums, "the minimums", groups, {kValueType})};
  Array output = operands.empty(shape, kValueType);
  decode(framework,
         {.input = {.codes = given[0].data, .bits = bits},
          .scales = given[1].data,
          .minimums = given[2].data},
         groups, output);
  return output;
}

Array round_to_levels(Framework& framework, const Array& values, std::int64_t groups,
                      const IntegerFormat& format, bool stochastic) {
  const Operands operands(framework, values, "input", {DType::kFloat32, DType::kFloat16});
  const Array rounded = operands.any(values, "input");
  const Rounding job{.matrix = matrix_of(groups, group_size(values.size(), groups, 1), values.dtype,
                                         {rounded.data}),
                     .data = rounded.data,
                     .bits = require_between(format.bits, "the bit width", 1, 24),
                     .asymmetric = format.asymmetric,
                     .randomness = randomness_for(framework, values.device, stochastic)};
  launch(framework, kernels().round_to_levels, values, by_rows(job.matrix, values.dtype), job);
  operands.finish_writing(values, rounded);
  return values;
}

}  // namespace ds_jit::runtime::quantization
