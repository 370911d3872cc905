// Quantizes groups of values to floats of 4 to 12 bits, in DeepSpeed's layout.
#pragma once

#include <cstdint>

#include "kernels_src/ops/quantization/arguments.h"
#include "runtime/op_support/operands.h"

namespace ds_jit::runtime::quantization {

using ds_jit::quantization::FloatFormat;

// Throws ValueError if there is no such format.
FloatFormat float_format(int bits, int mantissa_bits);

std::int64_t bytes_of_group(std::int64_t size, const FloatFormat& format);

// Writes to `codes`, or to a new array if `codes` is absent.
Array encode_floats(Host& host, const Array& codes, const Array& values, std::int64_t size,
                    const FloatFormat& format, bool stochastic);

// With `slices`, decodes only those entries of the first axis.
void decode_floats(Host& host, const Array& values, const Array& codes, const Array& slices,
                   std::int64_t size, const FloatFormat& format);

}  // namespace ds_jit::runtime::quantization
