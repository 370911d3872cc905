#include "runtime/ops/ragged/packets.h"

#include "base/error.h"
#include "runtime/op_support/geometry.h"

namespace ds_jit::runtime::ragged {

int rows_of_matrix(const Operands& operands, const Array& array, std::string_view name,
                   std::string_view axes, DTypes dtypes) {
  operands.check(array, name, dtypes);
  require_rank(array, name, 2, axes);
  if (std::max(array.shape[0], array.shape[1]) > kMaxExtent) {
    fail<ValueError>("{} has the shape {}; an axis may have at most {} elements", name,
                     array.shape.text(), kMaxExtent);
  }
  return static_cast<int>(array.shape[0]);
}

Array in_packets(const Operands& operands, const Array& array, std::string_view name,
                 const Extents& shape, DTypes dtypes) {
  const Array contiguous = operands.with_shape(array, name, shape, dtypes);
  if (const int lanes = lanes_of(array.dtype); shape[-1] % lanes != 0) {
    fail<ValueError>("a row of {} has {} elements; pad it to a multiple of {}", name, shape[-1],
                     lanes);
  }
  return are_aligned({contiguous.data}) ? contiguous : operands.host().clone(contiguous);
}

Array rows_in_packets(const Operands& operands, const Array& array, std::string_view name,
                      const Extents& shape) {
  operands.check(array, name);
  const int lanes = lanes_of(array.dtype);
  const bool suits = array.shape == shape && shape[1] % lanes == 0 && array.strides[1] == 1 &&
                     array.strides[0] >= shape[1] && array.strides[0] % lanes == 0 &&
                     are_aligned({array.data});
  return suits ? array : in_packets(operands, array, name, shape);
}

gpu::Matrix as_words(const Array& matrix) {
  return {.rows = matrix.rows(),
          .columns = static_cast<int>(matrix.columns() * matrix.element_bytes() / 4),
          .packed = true};
}

}  // namespace ds_jit::runtime::ragged
