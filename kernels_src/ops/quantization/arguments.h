// What the quantization kernels take. Both they and the host compile this file. A matrix has one
// row for each group, and counts values rather than bytes.
#pragma once

#include "kernels_src/common/shapes.h"

namespace ds_jit::quantization {

// For groups that are not whole packets: the fewest values that fill a byte at any width.
constexpr int kLooseLanes = 2;

// In a short group a thread takes this many values in a row, so that its codes are one store.
// Packets taken in turns would leave pieces of sectors to write.
constexpr int kRunLength = 32;
constexpr int kMaxShortGroup = 128;

// Signed integers; of two in a byte, the first is in the high half. Each group has a step, and if
// asymmetric the value that 0 stands for.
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
  // Instead of the input: the sum of `parts` equal parts of these, in groups of `part_group`.
  Integers addends;
  int parts, part_group;
  void* error;  // Added to the input, and moved towards what rounding lost. In the output's order.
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
};

// Rounds values in place to what quantizing would leave of them.
struct Rounding {
  gpu::Matrix matrix;
  void* data;
  int bits;
  bool asymmetric;
  Randomness randomness;
};

constexpr int kFloatLanes = 8;  // So many small floats always fill whole bytes.
constexpr int kScaleBytes = 4;

// A sign, an exponent and a mantissa, with no zero, subnormal, infinity or NaN. A group is its
// codes, from the lowest bit up, and then a float32 scale.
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
  // To decode only some slices of the codes: which, their size in groups, and how many there are.
  const int* slices;
  long long slice_groups, slice_count;
};

}  // namespace ds_jit::quantization
