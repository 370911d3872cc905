// Helps kernels that mostly write. Threads take the packets of a matrix in memory order, and only
// one or two each, because writes are fastest when few regions of memory are written at once.
#pragma once

#include "kernels_src/common/packet.h"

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

// Every packet is fetched before the first is stored.
template <class T, int Lanes, int Count, class Fetch>
__forceinline__ void sweep_from(int64_t index, const Matrix& matrix, void* output,
                                const Fetch& fetch) {
  const bool exists = index < matrix.rows * matrix.columns;
  // Fetches even when out of range, because a branch would make the load wait.
  const auto value_of = fetch(Place(matrix, exists ? index : 0));
  if constexpr (Count > 1) {
    sweep_from<T, Lanes, Count - 1>(index + (int64_t{blockDim.x} * Lanes), matrix, output, fetch);
  }
  if (exists) packet_of<T, Lanes>(value_of).store_at(output, index);
}

// `fetch` takes a Place and only loads. It returns a function from a lane to its value.
template <class T, int Lanes, int Packets, class Fetch>
__forceinline__ void sweep(const Matrix& matrix, void* output, const Fetch& fetch) {
  const int64_t packet = (int64_t{blockIdx.x} * blockDim.x * Packets) + threadIdx.x;
  sweep_from<T, Lanes, Packets>(packet * Lanes, matrix, output, fetch);
}

}  // namespace ds_jit::gpu
