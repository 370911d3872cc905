// Quantizes groups of values to 4- and 8-bit integers, in DeepSpeed's layouts.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/op_support/operands.h"

namespace ds_jit::runtime::quantization {

// What `dequantize` launches, for the ops of other families that call it.
extern const ShippedKernel dequantize_kernel;
extern const ShippedKernel dequantize_packed_kernel;

struct IntegerFormat {
  int bits;
  bool asymmetric = false;
};

// The error feedback of ZeRO++'s LoCo; see Quantization::error.
struct Feedback {
  Array error;
  float decay = 0;
};

struct Topology {
  int slices, nodes, devices;
};

using CodesAndParameters = std::array<Array, 2>;

CodesAndParameters quantize(Host& host, const Array& input, std::int64_t groups,
                            const IntegerFormat& format);

// The codes are flat, and the groups in the order of Swizzle.
CodesAndParameters quantize_swizzled(Host& host, const Array& input, std::int64_t groups,
                                     const IntegerFormat& format, const Topology& topology,
                                     const Feedback& feedback);

// Sums the `parts` equal parts of the input, and quantizes that anew.
CodesAndParameters reduce(Host& host, const CodesAndParameters& input, std::int64_t input_groups,
                          std::int64_t output_groups, const IntegerFormat& format, int parts,
                          const Feedback& feedback);

Array dequantize(Host& host, const Array& codes, const Array& parameters, std::int64_t groups,
                 const IntegerFormat& format, DType dtype);

// ZeRO-Inference's scheme. Gives [groups, size].
Array dequantize_unsigned(Host& host, const Array& codes, const Array& scales,
                          const Array& minimums, std::int64_t groups, std::int64_t size, int bits);

// Rounds the values in place to quantization levels, for any bit width up to 24.
Array round_to_levels(Host& host, const Array& values, std::int64_t groups,
                      const IntegerFormat& format, bool stochastic);

}  // namespace ds_jit::runtime::quantization
