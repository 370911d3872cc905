#include "runtime/ops/quantization/integers.h"

#include "runtime/op_support/geometry.h"
#include "runtime/ops/quantization/groups.h"
#include "runtime/ops/quantization/ops.h"

namespace ds_jit::runtime::quantization {
namespace {

constexpr DType kValueType = DType::kFloat16;

const ShippedKernel quantize_kernel({.file = "ops/quantization/quantize.cu",
                                     .function = "quantization::quantize",
                                     .variants = each_of({kValueType}),
                                     .ops = {&quantizer}});

const ShippedKernel quantize_packed_kernel({.file = "ops/quantization/quantize.cu",
                                            .function = "quantization::quantize_packed",
                                            .variants = each_of({kValueType}, {8, 4}),
                                            .ops = {&quantizer}});

const ShippedKernel quantize_short_kernel({.file = "ops/quantization/quantize.cu",
                                           .function = "quantization::quantize_short",
                                           .variants = each_of({kValueType}),
                                           .ops = {&quantizer}});

const ShippedKernel reduce_kernel({.file = "ops/quantization/quantize.cu",
                                   .function = "quantization::reduce",
                                   .variants = each_of({kValueType}),
                                   .ops = {&quantizer}});

const ShippedKernel dequantize_unsigned_kernel({.file = "ops/quantization/dequantize.cu",
                                                .function = "quantization::dequantize_unsigned",
                                                .variants = each_of({kValueType}),
                                                .ops = {&quantizer}});

const ShippedKernel round_to_levels_kernel({.file = "ops/quantization/round.cu",
                                            .function = "quantization::round_to_levels",
                                            .variants = each_of({DType::kFloat32, DType::kFloat16}),
                                            .ops = {&quantizer}});

int values_per_byte(int bits) {
  if (bits != 4 && bits != 8) fail<ValueError>("the bit width is {}; give 4 or 8", bits);
  return 8 / bits;
}

Extents parameter_shape(std::int64_t groups, const IntegerFormat& format) {
  return {groups, format.asymmetric ? 2 : 1};
}

Extents divided(const Extents& shape, std::int64_t divisor) {
  if (shape[-1] % divisor != 0) {
    fail<ValueError>("the last dimension of {} is not a multiple of {}; flatten or pad the tensor",
                     shape.text(), divisor);
  }
  return shape.with(-1, shape[-1] / divisor);
}

Integers integers_of(const CodesAndParameters& arrays, const IntegerFormat& format) {
  return {arrays[0].data, reinterpret_cast<float*>(arrays[1].data), format.bits, format.asymmetric};
}

CodesAndParameters checked(const Operands& operands, const CodesAndParameters& given,
                           std::int64_t groups, const IntegerFormat& format) {
  return {operands.contiguous(given[0], "the quantized data"),
          operands.with_size(given[1], "the quantization parameters",
                             parameter_shape(groups, format).product(), {DType::kFloat32})};
}

std::pair<const Kernel&, cuda::Geometry> plan_for(const Quantization& args, Device gpu) {
  const cuda::Geometry usual = by_rows(args.matrix, kValueType, kLooseLanes);
  const int size = args.matrix.columns;
  if (args.parts > 0) return {reduce_kernel.on(gpu, {kValueType}), usual};
  if (!args.matrix.packed || args.error != nullptr) {
    return {quantize_kernel.on(gpu, {kValueType}), usual};
  }
  if (size <= kMaxShortGroup && size % kRunLength == 0) {
    return {quantize_short_kernel.on(gpu, {kValueType}), by_rows(args.matrix, size / kRunLength)};
  }
  return {quantize_packed_kernel.on(gpu, {kValueType, args.output.bits}), usual};
}

const Kernel& kernel_for(const Dequantization& args, DType dtype, Device gpu) {
  if (args.scales != nullptr) return dequantize_unsigned_kernel.on(gpu, {dtype});
  if (!args.matrix.packed || dtype != kValueType) return dequantize_kernel.on(gpu, {dtype});
  return dequantize_packed_kernel.on(gpu, {dtype, args.input.bits});
}

// `args` says where the values come from.
CodesAndParameters encode(const Operands& operands, Quantization args, const Extents& shape,
                          std::int64_t groups, const IntegerFormat& format,
                          const Feedback& feedback) {
  const std::int64_t values = shape.product() * values_per_byte(format.bits);
  operands.check_writable(feedback.error, "error_feedback");
  const Array error =
      feedback.error ? operands.with_size(feedback.error, "error_feedback", values, {kValueType})
                     : Array();
  args.matrix = matrix_of(groups, group_size(values, groups, kLooseLanes), kValueType,
                          {args.input, args.addends.codes, error.data});
  if (values == 0 && groups > 0) fail<ValueError>("the tensor is empty; give 0 groups");
  args.matrix.packed = args.matrix.packed && args.part_group % lanes_of(kValueType) == 0;
  args.error = error.data;
  args.error_decay = feedback.decay;

  CodesAndParameters output{operands.empty(shape, DType::kInt8),
                            operands.empty(parameter_shape(groups, format), DType::kFloat32)};
  args.output = integers_of(output, format);
  const auto [kernel, geometry] = plan_for(args, output[0].device);
  launch(operands.host(), kernel, output[0].device, geometry, args);
  if (error) operands.finish_writing(feedback.error, error);
  return output;
}

void decode(Host& host, Dequantization args, std::int64_t groups, const Array& output) {
  args.matrix = matrix_of(groups, group_size(output.size(), groups, kLooseLanes), output.dtype,
                          {args.input.codes});
  args.output = output.data;
  const int lanes = args.matrix.packed ? lanes_of(output.dtype) : kLooseLanes;
  launch(host, kernel_for(args, output.dtype, output.device), output.device,
         by_sweep(args.matrix, lanes, kIntegerSweep), args);
}

}  // namespace

const ShippedKernel dequantize_kernel({.file = "ops/quantization/dequantize.cu",
                                       .function = "quantization::dequantize",
                                       .variants = each_of(kFloatTypes)});

const ShippedKernel dequantize_packed_kernel({.file = "ops/quantization/dequantize.cu",
                                              .function = "quantization::dequantize_packed",
                                              .variants = each_of({kValueType}, {8, 4}),
                                              .ops = {&quantizer}});

CodesAndParameters quantize(Host& host, const Array& input, std::int64_t groups,
                            const IntegerFormat& format) {
  const Operands operands(host, input, "input", {kValueType});
  const Array values = operands.contiguous(input, "input");
  return encode(operands, {.input = values.data, .swizzle = {1, 1, 1, 1}},
                divided(input.shape, values_per_byte(format.bits)), groups, format, {});
}

CodesAndParameters quantize_swizzled(Host& host, const Array& input, std::int64_t groups,
                                     const IntegerFormat& format, const Topology& topology,
                                     const Feedback& feedback) {
  constexpr std::int64_t kMost = 1 << 20;
  const Operands operands(host, input, "input", {kValueType});
  const auto [slices, nodes, devices] = topology;
  const std::int64_t runs = std::int64_t{require_between(slices, "pipeline_size", 1, kMost)} *
                            require_between(nodes, "nodes", 1, kMost) *
                            require_between(devices, "devices_per_node", 1, kMost);
  if (groups % runs != 0) {
    fail<ValueError>(
        "groups is {}; give a multiple of pipeline_size * nodes * devices_per_node, {}", groups,
        runs);
  }
  const Array values = operands.contiguous(input, "input");
  return encode(operands,
                {.input = values.data, .swizzle = {nodes, devices, slices, groups / runs}},
                divided({input.size()}, values_per_byte(format.bits)), groups, format, feedback);
}

CodesAndParameters reduce(Host& host, const CodesAndParameters& input, std::int64_t input_groups,
                          std::int64_t output_groups, const IntegerFormat& format, int parts,
                          const Feedback& feedback) {
  const Operands operands(host, input[0], "the quantized data", kByteTypes);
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

Array dequantize(Host& host, const Array& codes, const Array& parameters, std::int64_t groups,
                 const IntegerFormat& format, DType dtype) {
  const Operands operands(host, codes, "the quantized data", kByteTypes);
  const Extents shape = codes.shape.with(-1, codes.columns() * values_per_byte(format.bits));
  const CodesAndParameters input = checked(operands, {codes, parameters}, groups, format);
  Array output = operands.empty(shape, dtype);
  decode(host, {.input = integers_of(input, format)}, groups, output);
  return output;
}

Array dequantize_unsigned(Host& host, const Array& codes, const Array& scales,
                          const Array& minimums, std::int64_t groups, std::int64_t size, int bits) {
  const Operands operands(host, codes, "the quantized data", kByteTypes);
  const Extents shape{require_between(groups, "num_group", 0),
                      require_between(size, "group_size", 0)};
  const std::array given{operands.with_size(codes, "the quantized data",
                                            divided(shape, values_per_byte(bits)).product()),
                         operands.with_size(scales, "the scales", groups, {kValueType}),
                         operands.with_size(minimums, "the minimums", groups, {kValueType})};
  Array output = operands.empty(shape, kValueType);
  decode(host,
         {.input = {.codes = given[0].data, .bits = bits},
          .scales = given[1].data,
          .minimums = given[2].data},
         groups, output);
  return output;
}

Array round_to_levels(Host& host, const Array& values, std::int64_t groups,
                      const IntegerFormat& format, bool stochastic) {
  const Operands operands(host, values, "input", {DType::kFloat32, DType::kFloat16});
  operands.check_writable(values, "input");
  const Array rounded = operands.contiguous(values, "input");
  const gpu::Matrix matrix =
      matrix_of(groups, group_size(values.size(), groups, 1), values.dtype, {rounded.data});
  const int bits = require_between(format.bits, "the bit width", 1, 24);
  const Dice dice(host, values.device, stochastic);
  const Rounding args{.matrix = matrix,
                      .data = rounded.data,
                      .bits = bits,
                      .asymmetric = format.asymmetric,
                      .randomness = dice.for_kernel()};
  launch(host, round_to_levels_kernel, values, by_rows(args.matrix, values.dtype), args);
  operands.finish_writing(values, rounded);
  return values;
}

}  // namespace ds_jit::runtime::quantization
