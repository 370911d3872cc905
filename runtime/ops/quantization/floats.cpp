#include "runtime/ops/quantization/floats.h"

#include "runtime/op_support/geometry.h"
#include "runtime/ops/quantization/groups.h"
#include "runtime/ops/quantization/ops.h"

namespace ds_jit::runtime::quantization {
namespace {

constexpr DTypes kValueTypes = {DType::kBFloat16, DType::kFloat16};

const ShippedKernel encode_floats_kernel({.file = "ops/quantization/floats.cu",
                                          .function = "quantization::encode_floats",
                                          .variants = each_of(kValueTypes),
                                          .ops = {&fp_quantizer}});

const ShippedKernel encode_floats_randomly_kernel(
    {.file = "ops/quantization/floats.cu",
     .function = "quantization::encode_floats_randomly",
     .variants = each_of(kValueTypes),
     .ops = {&fp_quantizer}});

const ShippedKernel decode_floats_kernel({.file = "ops/quantization/floats.cu",
                                          .function = "quantization::decode_floats",
                                          .variants = each_of(kValueTypes),
                                          .ops = {&fp_quantizer}});

const ShippedKernel decode_slices_kernel({.file = "ops/quantization/floats.cu",
                                          .function = "quantization::decode_slices",
                                          .variants = each_of(kValueTypes),
                                          .ops = {&fp_quantizer}});

constexpr std::array kFormats{FloatFormat{8, 3, 480}, FloatFormat{8, 2, 114688},
                              FloatFormat{12, 7, 510}, FloatFormat{6, 2, 28}, FloatFormat{4, 1, 6}};

gpu::Matrix groups_of(const Array& values, std::int64_t size) {
  require_between(size, "group_size", kFloatLanes);
  if (size % kFloatLanes != 0 || values.size() % size != 0) {
    fail<ValueError>(
        "{} values do not divide into groups of {}; give a group_size that divides them and is a "
        "multiple of {}",
        values.size(), size, kFloatLanes);
  }
  return matrix_of(values.size() / size, size, values.dtype, {});
}

// These kernels have no path for single elements.
Array aligned(Host& host, const Array& array) {
  return are_aligned({array.data}) ? array : host.clone(array);
}

}  // namespace

FloatFormat float_format(int bits, int mantissa_bits) {
  // DeepSpeed's Python asks for four bits of mantissa in twelve, and its kernel gives seven.
  if (bits == 12 && mantissa_bits == 4) mantissa_bits = 7;
  for (const FloatFormat& format : kFormats) {
    if (format.bits == bits && format.mantissa_bits == mantissa_bits) return format;
  }
  fail<ValueError>(
      "there is no format of {} bits with {} mantissa bits; the choices of (bits, mantissa bits) "
      "are (8, 3), (8, 2), (12, 7), (6, 2) and (4, 1)",
      bits, mantissa_bits);
}

std::int64_t bytes_of_group(std::int64_t size, const FloatFormat& format) {
  return (size * format.bits / 8) + kScaleBytes;
}

Array encode_floats(Host& host, const Array& codes, const Array& values, std::int64_t size,
                    const FloatFormat& format, bool stochastic) {
  const Operands operands(host, values, "input", kValueTypes);
  const gpu::Matrix matrix = groups_of(values, size);
  const Extents shape{matrix.rows, bytes_of_group(size, format)};
  Array output = codes ? codes : operands.empty(shape, DType::kInt8);
  const Array written =
      aligned(host, operands.with_size(output, "out", shape.product(), kByteTypes));
  const Array input = aligned(host, operands.contiguous(values, "input"));

  const Dice dice(host, values.device, stochastic);
  const FloatCoding args{.matrix = matrix,
                         .format = format,
                         .values = input.data,
                         .codes = reinterpret_cast<unsigned char*>(written.data),
                         .randomness = dice.for_kernel()};
  launch(host, stochastic ? encode_floats_randomly_kernel : encode_floats_kernel, values,
         by_rows(matrix, values.dtype), args);
  operands.finish_writing(output, written);
  return output;
}

void decode_floats(Host& host, const Array& values, const Array& codes, const Array& slices,
                   std::int64_t size, const FloatFormat& format) {
  const Operands operands(host, values, "the output", kValueTypes);
  operands.check_writable(values, "the output");
  FloatCoding args{.matrix = groups_of(values, size), .format = format};
  std::int64_t bytes = args.matrix.rows * bytes_of_group(size, format);
  const Array chosen = slices ? operands.contiguous(slices, "indexes", {DType::kInt32}) : Array();
  if (chosen) {
    if (values.size() == 0) return;
    args.slices = reinterpret_cast<const int*>(chosen.data);
    args.slice_groups = group_size(values.size(), chosen.size(), size) / size;
    args.slice_count = codes.size() / (bytes / chosen.size());
    bytes = bytes / chosen.size() * std::max(args.slice_count, 1LL);
  }
  const Array input =
      aligned(host, operands.with_size(codes, "the quantized data", bytes, kByteTypes));
  const Array written = aligned(host, operands.contiguous(values, "the output"));
  args.values = written.data;
  args.codes = reinterpret_cast<unsigned char*>(input.data);
  launch(host, chosen ? decode_slices_kernel : decode_floats_kernel, values,
         by_sweep(args.matrix, kFloatLanes, kFloatSweep), args);
  operands.finish_writing(values, written);
}

}  // namespace ds_jit::runtime::quantization
