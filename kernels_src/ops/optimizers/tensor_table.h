// Defines the table through which one launch updates many tensors. Each row is a parameter, and the
// columns are its gradient, weight and moments. Both the kernels and the host compile this file.
#pragma once

#include "kernels_src/common/shapes.h"

namespace ds_jit::optimizers {

// A launch has one GPU block, or one CPU index, for each tile of each row.
constexpr int kTileElements = 2048;

// Lamb keeps two sums for each block. To bound their memory, it merges the tiles of a long row into
// at most this many larger pieces, called shares.
constexpr int kMaxShares = 4096;

using gpu::kPacketBytes;

// A thread spends as long on finding its row and constants as on updating one packet.
constexpr int kPacketsPerThread = 2;

constexpr int threads_per_tile(int element_bytes) {
  return kTileElements * element_bytes / (kPacketsPerThread * kPacketBytes);
}

constexpr int kLambThreads = 128;

// After the moments there may be a column for a copy of the new weights.
enum Column : unsigned char { kGradient, kWeight, kFirstMoment };

constexpr long long pieces_in(long long length, long long piece) {
  return (length + piece - 1) / piece;
}

constexpr long long share_length(long long row_length) {
  return pieces_in(row_length, static_cast<long long>(kMaxShares) * kTileElements) * kTileElements;
}

// One word holds both, because a longer row would cost the tables a sixteenth of their capacity.
struct RowExtent {
  unsigned long long length : 42;
  unsigned long long parameter : 22;  // Its number in the optimizer, for stochastic rounding.
};

// A row is one parameter: its columns have the same length.
template <int Columns>
struct TensorTable {
  // The table is passed as a kernel parameter, for which every driver allows 4,096 bytes. It
  // therefore needs no copy to the device, and a CUDA graph can capture it.
  static constexpr int kCapacity = 3936 / ((8 * Columns) + 20);

  struct Piece {
    int row;
    long long start;
    int length;
  };

  constexpr int row_of(int index) const {
    int row = 0;
    for (int candidates = rows; candidates > 1;) {
      const int lower_half = candidates / 2;
      if (first_index[row + lower_half] <= index) row += lower_half;
      candidates -= lower_half;
    }
    return row;
  }

  constexpr long long length(int row) const { return extents[row].length; }

  constexpr Piece piece(int row, int index, long long full_length) const {
    const long long start = (index - first_index[row]) * full_length;
    const long long left = length(row) - start;
    return {row, start, static_cast<int>(left < full_length ? left : full_length)};
  }
  constexpr Piece tile(int index) const { return piece(row_of(index), index, kTileElements); }
  constexpr Piece share(int index) const {
    const int row = row_of(index);
    return piece(row, index, share_length(length(row)));
  }

  template <class T>
  constexpr T* elements(const Piece& piece, int column) const {
    return static_cast<T*>(data[piece.row][column]) + piece.start;
  }

  void* data[kCapacity][Columns];
  const float* counters[kCapacity];  // Each row's count of steps so far, or null.
  RowExtent extents[kCapacity];
  int first_index[kCapacity + 1];  // The last one is the end.
  int rows;
  bool has_next;  // Whether another table of the same step follows.
};

// The fifth column is a copy of the new weights in the gradients' type, or null.
using LambTable = TensorTable<5>;

}  // namespace ds_jit::optimizers
