#include "runtime/quantization/floats.h"

#include "runtime/arrays/launch.h"
#include "runtime/quantization/groups.h"
#include "runtime/quantization/kernels.h"

namespace ds_jit::runtime::quantization {
namespace {

constexpr DTypes kValueTypes = {DType::kBFloat16, DType::kFloat16};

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
Array aligned(Framework& framework, const Array& array) {
  return are_aligned({array.data}) ? array : framework.clone(array);
}

}  // namespace

FloatFormat float_format(int bits, int mantissa_bits) {
  // DeepSpeed's Python asks for four bits of mantissa in twelve, and its kernel gives seven.
  if (bits == 12 && mantissa_bits == 4) mantissa_bits = 7;
  for (const FloatFormat& format : kFormats) {
    if (format.bits == bits && format.mantissa_bits == mantissa_bits) return format;
  }
  fail<ValueError>(
      "there is no format of {} bits with {} of mantissa; give 8 with 3 or 2, 12 with 7, 6 with 2, "
      "or 4 with 1",
      bits, mantissa_bits);
}

std::int64_t bytes_of_group(std::int64_t size, const FloatFormat& format) {
  return (size * format.bits / 8) + kScaleBytes;
}

Array encode_floats(Framework& framework, const Array& codes, const Array& values,
                    std::int64_t size, const FloatFormat& format, bool stochastic) {
  const Operands operands(framework, values, "input", kValueTypes);
  const gpu::Matrix matrix = groups_of(values, size);
  const Extents shape{matrix.rows, bytes_of_group(size, format)};
  Array output = codes ? codes : operands.empty(shape, DType::kInt8);
  const Array written =
      aligned(framework, operands.sized(output, "out", shape.product(), kByteTypes));
  const Array input = aligned(framework, operands.any(values, "input"));

  const FloatCoding job{.matrix = matrix,
                        .format = format,
                        .values = input.data,
                        .codes = reinterpret_cast<unsigned char*>(written.data),
                        .randomness = randomness_for(framework, values.device, stochastic)};
  launch(framework, stochastic ? kernels().encode_floats_randomly : kernels().encode_floats, values,
         by_rows(matrix, values.dtype), job);
  operands.finish_writing(output, written);
  return output;
}

void decode_floats(Framework& framework, const Array& values, const Array& codes,
                   const Array& slices, std::int64_t size, const FloatFormat& format) {
  const Operands operands(framework, values, "the output", kValueTypes);
  FloatCoding job{.matrix = groups_of(values, size), .format = format};
  std::int64_t bytes = job.matrix.rows * bytes_of_group(size, format);
  const Array chosen = slices ? operands.any(slices, "indexes", {DType::kInt32}) : Array();
  if (chosen) {
    if (values.size() == 0) return;
    job.slices = reinterpret_cast<const int*>(chosen.data);
    job.slice_groups = group_size(values.size(), chosen.size(), size) / size;
    job.slice_count = codes.size() / (bytes / chosen.size());
    bytes = bytes / chosen.size() * std::max(job.slice_count, 1LL);
  }
  const Array input =
      aligned(framework, operands.sized(codes, "the quantized data", bytes, kByteTypes));
  const Array written = aligned(framework, operands.any(values, "the output"));
  job.values = written.data;
  job.codes = reinterpret_cast<unsigned char*>(input.data);
  launch(framework, chosen ? kernels().decode_slices : kernels().decode_floats, values,
         by_sweep(job.matrix, kFloatLanes, kFloatSweep), job);
  operands.finish_writing(values, written);
}

}  // namespace ds_jit::runtime::quantization
