// Many tensors in one launch. Both the kernels and the host compile this file.
#pragma once

namespace ds_jit::optimizers {

// A launch has one GPU block, or one CPU index, for each tile of each row.
constexpr int kTileElements = 2048;

// What one GPU thread loads or stores at once.
constexpr int kPacketBytes = 16;

// A row is one parameter: its columns (gradient, weights, moments) have the same length.
template <int Columns>
struct TensorTable {
  // Travels as a kernel parameter, of which every driver takes 4,096 bytes: no copy to the device
  // is needed, and a CUDA graph can capture it.
  static constexpr int kCapacity = 3968 / (8 * Columns + 12);

  struct Tile {
    int row;
    long long start;
    int length;
  };

  constexpr Tile tile(int index) const {
    int row = 0;
    for (int candidates = rows; candidates > 1;) {
      const int lower_half = candidates / 2;
      if (first_tile[row + lower_half] <= index) row += lower_half;
      candidates -= lower_half;
    }
    const long long start = static_cast<long long>(index - first_tile[row]) * kTileElements;
    const long long left = lengths[row] - start;
    return {row, start, left < kTileElements ? static_cast<int>(left) : kTileElements};
  }

  template <class T>
  constexpr T* elements(const Tile& tile, int column) const {
    return static_cast<T*>(data[tile.row][column]) + tile.start;
  }

  void* data[kCapacity][Columns];
  long long lengths[kCapacity];
  int first_tile[kCapacity];
  int rows;
};

}  // namespace ds_jit::optimizers
