#pragma once

#include <array>
#include <cstdint>

#include "runtime/arrays/operands.h"

// Quantization to 4 and 8 bits in groups, in DeepSpeed's layouts.
namespace ds_jit::runtime::quantization {

struct IntegerFormat {
  int bits;
  bool asymmetric = false;
};

// LoCo's compensation; see Quantization::error.
struct Feedback {
  Array error;
  float decay = 0;
};

struct Topology {
  int slices, nodes, devices;
};

using CodesAndParameters = std::array<Array, 2>;

CodesAndParameters quantize(Framework& framework, const Array& input, std::int64_t groups,
                            const IntegerFormat& format);

// The codes are flat, and the groups in the order of Swizzle.
CodesAndParameters quantize_swizzled(Framework& framework, const Array& input, std::int64_t groups,
                                     const IntegerFormat& format, const Topology& topology,
                                     const Feedback& feedback);

// Sums the `parts` equal parts of the input, and quantizes that anew.
CodesAndParameters reduce(Framework& framework, const CodesAndParameters& input,
                          std::int64_t input_groups, std::int64_t output_groups,
                          const IntegerFormat& format, int parts, const Feedback& feedback);

Array dequantize(Framework& framework, const Array& codes, const Array& parameters,
                 std::int64_t groups, const IntegerFormat& format, DType dtype);

// ZeRO-Inference's scheme. Gives [groups, size].
Array dequantize_unsigned(Framework& framework, const Array& codes, const Array& scales,
                          const Array& minimums, std::int64_t groups, std::int64_t size, int bits);

// In place, to any width up to 24 bits.
Array round_to_levels(Framework& framework, const Array& values, std::int64_t groups,
                      const IntegerFormat& format, bool stochastic);

}  // namespace ds_jit::runtime::quantization
