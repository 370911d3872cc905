// Gives kernels arrays that they can read in aligned packets. Each function checks an argument as
// Operands does, and returns a copy if its layout does not suit.
#pragma once

#include <string_view>

#include "kernels_src/ops/ragged/arguments.h"
#include "runtime/op_support/operands.h"

namespace ds_jit::runtime::ragged {

// Returns the number of rows. `axes` is for the message: "[tokens, channels]".
int rows_of_matrix(const Operands& operands, const Array& array, std::string_view name,
                   std::string_view axes, DTypes dtypes = {});

// The result is contiguous and aligned. Throws ValueError unless a row is made of whole packets.
Array in_packets(const Operands& operands, const Array& array, std::string_view name,
                 const Extents& shape, DTypes dtypes = {});

// The same, but there may be gaps between the rows, as in a slice of a wider matrix.
Array rows_in_packets(const Operands& operands, const Array& array, std::string_view name,
                      const Extents& shape);

inline ds_jit::ragged::Rows rows_argument(const Array& matrix) {
  return {matrix.data, matrix.strides[0]};
}

// Describes a matrix from in_packets as one of 32-bit words.
gpu::Matrix as_words(const Array& matrix);

template <class Element>
Element* elements_of(const Array& array) {
  return reinterpret_cast<Element*>(array.data);
}

}  // namespace ds_jit::runtime::ragged
