// Helps elementwise kernels. A thread handles the same packet of columns in several rows, so it
// finds its position with one division, and reads per-column data, such as a bias, only once.
#pragma once

#include "kernels_src/common/packet.h"

namespace ds_jit::gpu {

template <int Lanes>
class Tile {
 public:
  __forceinline__ explicit Tile(const Matrix& matrix) {
    const unsigned width = blockDim.x * Lanes;
    const unsigned across = (matrix.columns + width - 1) / width;
    column_ = static_cast<int>((blockIdx.x % across * width) + (threadIdx.x * Lanes));
    first_row_ = (int64_t{blockIdx.x / across} * blockDim.y * kPacketsInFlight) + threadIdx.y;
    end_ = column_ < matrix.columns ? matrix.rows : 0;
  }

  __forceinline__ bool is_empty() const { return first_row_ >= end_; }
  __forceinline__ int column() const { return column_; }

  // `body` takes a number below kPacketsInFlight, and the row.
  template <class Body>
  __forceinline__ void each_row(const Body& body) const {
    unrolled<kPacketsInFlight>([&](int i) {
      const int64_t row = first_row_ + (i * int64_t{blockDim.y});
      if (row < end_) body(i, row);
    });
  }

 private:
  int column_;
  int64_t first_row_;
  int64_t end_;
};

}  // namespace ds_jit::gpu
