// For kernels that mostly write. Threads take the packets of a matrix in the order of its memory,
// and only two each, since writing is quickest when few places are written at once.
#pragma once

#include "gpu/packet.h"

namespace ds_jit::gpu {

struct Place {
  __forceinline__ Place(const Matrix& matrix, int64_t index)
      : index(index),
        row(static_cast<int64_t>(__umul64hi(index, matrix.inverse_columns))),
        column(static_cast<unsigned>(index - (row * matrix.columns))) {
    const bool fell_short = column >= matrix.columns;  // The inverse is rounded down.
    row += fell_short ? 1 : 0;
    column -= fell_short ? matrix.columns : 0;
  }

  int64_t index, row;
  unsigned column;
};

// `fetch` takes a Place and only loads, so that the loads overlap. It returns a function from a
// lane to its value.
template <class T, int Lanes, class Fetch>
__forceinline__ void sweep(const Matrix& matrix, void* output, const Fetch& fetch) {
  static_assert(kSweepPackets == 2);
  const int64_t last = (matrix.rows * matrix.columns) - Lanes;
  const int64_t first = ((int64_t{blockIdx.x} * kSweepThreads * 2) + threadIdx.x) * Lanes;
  const int64_t second = first + (int64_t{kSweepThreads} * Lanes);
  if (first > last) return;
  const auto of_first = fetch(Place(matrix, first));
  const auto of_second = fetch(Place(matrix, second > last ? first : second));
  packet_of<T, Lanes>(of_first).store_at(output, first);
  if (second <= last) packet_of<T, Lanes>(of_second).store_at(output, second);
}

}  // namespace ds_jit::gpu
