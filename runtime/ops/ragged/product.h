// Implements the grouped matrix product of a mixture of experts, and products with integer weights.
#pragma once

#include "runtime/launch/host.h"

namespace ds_jit::runtime::ragged {

// output = activation(input * weights * scales + biases)
struct Product {
  Array output;  // [rows, columns]
  Array input;   // [rows, depth]
  // [depth, columns]. Integers are signed, and two of 4 bits share a byte, the high nibble first.
  Array weights;
  Array scales;  // [columns]. Only integer weights have them.
  Array biases;  // [columns]. They may be left out.
  int activation;
  int weight_bits = 16;  // Or 8 or 4.
};

void multiply(Host& host, const Product& product);

// The weights, scales and biases have a first axis of experts. An expert's rows end at its entry in
// `expert_ends`, and rows past the last end are left as they are.
void multiply_groups(Host& host, const Product& product, const Array& expert_ends);

}  // namespace ds_jit::runtime::ragged
