// Defines the arguments of the quantization kernels. Both the kernels and the host compile this
// file. A matrix has one row for each quantization group, and its sizes count values rather than
// bytes.
#pragma once

#include "kernels_src/common/shapes.h"

namespace ds_jit::quantization {

// The packet size for groups that do not consist of whole packets. It is the smallest number of
// values that fills whole bytes at any bit width.
constexpr int kLooseLanes = 2;

// In a short group, each thread takes this many consecutive values, so that it writes their codes
// with one store. If threads took interleaved packets, they would write partial memory sectors.
constexpr int kRunLength = 32;
constexpr int kMaxShortGroup = 128;

// Signed integer codes. When two share a byte, the first is in the high nibble. Each group's
// parameters are its step and, if asymmetric, the value that code 0 stands for.
struct Integers {
  void* codes;
  float* parameters;
  int bits;
  bool asymmetric;
};

// The order in which ZeRO++ sends groups. The input is [nodes, devices, slices, run] groups, and
// the output [slices, devices, nodes, run].
struct Swizzle {
  int nodes, devices, slices;
  long long run;
};

struct Quantization {
  gpu::Matrix matrix;
  const void* input;
  Swizzle swizzle;
  // Used instead of `input` for a reduction: these codes are split into `parts` equal parts, which
  // are dequantized and summed. Their groups have `part_group` values.
  Integers addends;
  int parts, part_group;
  // The error feedback, laid out like the output. It is added to the input, and then moved towards
  // the new rounding error.
  void* error;
  float error_decay;
  Integers output;
};

// The quickest of those measured on an H100.
constexpr gpu::Sweep kIntegerSweep{512, 2};
constexpr gpu::Sweep kFloatSweep{128, 1};

struct Dequantization {
  gpu::Matrix matrix;
  Integers input;
  // With these, the codes are unsigned and stand for code / scale + minimum.
  const void* scales;
  const void* minimums;
  void* output;
};

// Philox's key, and the half of its counter that tells one launch from another.
struct Randomness {
  bool enabled;
  unsigned long long seed, call;
  const unsigned long long* replayed_seed;  // Null, except in a CUDA graph.

  [[nodiscard]] constexpr unsigned long long key() const {
    return replayed_seed != nullptr ? *replayed_seed : seed;
  }
};

// Replaces each value with the result of quantizing and then dequantizing it.
struct Rounding {
  gpu::Matrix matrix;
  void* data;
  int bits;
  bool asymmetric;
  Randomness randomness;
};

constexpr int kFloatLanes = 8;  // This many codes fill whole bytes at any bit width.
constexpr int kScaleBytes = 4;

// A float with a sign, an exponent and a mantissa, but no zero, subnormal, infinity or NaN. A group
// is stored as its codes, packed from the lowest bit up, followed by a float32 scale.
struct FloatFormat {
  int bits, mantissa_bits;
  float largest;
};

struct FloatCoding {
  gpu::Matrix matrix;
  FloatFormat format;
  void* values;
  unsigned char* codes;
  Randomness randomness;
  // For decoding only some slices of the codes: their indices, the number of groups in a slice, and
  // the number of slices.
  const int* slices;
  long long slice_groups, slice_count;
};

}  // namespace ds_jit::quantization
