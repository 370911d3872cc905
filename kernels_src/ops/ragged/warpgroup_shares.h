// Defines a warpgroup's share of a tile of a grouped product, for each kind of weights. A share
// holds its sums, and knows how a step's weights lie in shared memory.
#pragma once

#include "kernels_src/common/warpgroup.h"
#include "kernels_src/ops/ragged/product_output.h"
#include "kernels_src/ops/ragged/weights.h"

namespace ds_jit::ragged {

constexpr ProductTiling kGroupTiling = product_tiling(kManyRows);
constexpr int kGroupDepth = gpu::kSwizzledColumns;
constexpr int kGroupSlices = kGroupDepth / kFragment;

template <class T>
using GroupInput = gpu::SwizzledTile<T, kManyRows>;

// It has half of the tile's rows, and the tensor cores read both sides from shared memory.
template <class T>
class FloatShare {
  static_assert(kManyRows == kGroupTiling.warps() * kFragment);

 public:
  struct WeightTile {
    template <int Threads>
    __forceinline__ void start_filling(const uint16_t* source, int stride, int rows, int columns) {
      unrolled<kStrips>([&](int i) {
        const int column = i * gpu::kSwizzledColumns;
        strips[i].template start_filling<Threads>(source + column, stride, rows, columns - column);
      });
    }

    static constexpr int kStrips = kGroupTiling.columns() / gpu::kSwizzledColumns;
    gpu::SwizzledTile<uint16_t, kGroupDepth> strips[kStrips];
  };

  // It does so even past the expert's last row. A block that saved that time would run ahead of
  // the others with the same weights, and those would be read from memory twice.
  __forceinline__ void start_adding(const GroupInput<T>& input, const WeightTile& weights) {
    const int first_row = gpu::this_warp() / gpu::kWarpsInGroup * gpu::kWarpsInGroup * kFragment;
    gpu::start_batch<1>([&] {
      unrolled<kGroupSlices>([&](int i) {
        gpu::start_product<T>(sums_, input.descriptor(first_row, i * kFragment),
                              weights.strips[0].descriptor(i * kFragment, 0));
      });
    });
  }

  __forceinline__ void wait() { gpu::wait_for_sums(sums_); }

  template <class Output>
  __forceinline__ void write(const Output& output) const {
    constexpr int kBlocks = kColumnsInWarp / 8;
    unrolled<kGroupTiling.warps_across>([&](int piece) {
      const auto publish = [&](auto* pieces) {
        auto& own = pieces[gpu::this_warp()];
        unrolled<4 * kBlocks>([&](int i) {
          own[gpu::Sums::row_of(i % 4)][(i / 4 * 8) + gpu::Sums::column_of(i)] =
              sums_[(piece * kBlocks) + (i / 4)][i % 4];
        });
      };
      output.write_pieces(
          publish, [&](int warp) { return Corner{warp * kFragment, piece * kColumnsInWarp}; });
    });
  }

 private:
  gpu::Sums sums_[kGroupTiling.columns() / 8] = {};
};

// Integers are converted in registers, from where only the left side of a product can come. So it
// computes the transposed product, and each warp has two fragments' worth of the tile's columns.
template <class T, int Bits>
class IntegerShare {
  static constexpr int kParts = Weights<T, Bits>::kParts;

 public:
  using WeightTile = gpu::SharedTile<uint16_t, kGroupDepth, kGroupTiling.columns() / kParts>;

  // A slice is converted while those before it are multiplied.
  __forceinline__ void start_adding(const GroupInput<T>& input, const WeightTile& weights) {
    gpu::LeftFragment loaded[kGroupSlices];
    unrolled<kGroupSlices>(
        [&](int i) { loaded[i] = weights.left_transposed(i * kFragment, first_place()); });
    unrolled<kGroupSlices>([&](int i) {
      const gpu::LeftFragment parts[] = {Weights<T, Bits>::part_of(loaded[i], part(0)),
                                         Weights<T, Bits>::part_of(loaded[i], part(1))};
      gpu::start_batch<kGroupSlices - 1>([&] {
        unrolled<2>([&](int j) {
          gpu::start_product<T>(sums_[j], parts[j], input.descriptor(0, i * kFragment));
        });
      });
    });
  }

  __forceinline__ void wait() {
    unrolled<2>([&](int j) { gpu::wait_for_sums(sums_[j]); });
  }

  template <class Output>
  __forceinline__ void write(const Output& output) const {
    constexpr int kAcross = kGroupTiling.warps_across;
    constexpr int kRows = kGroupTiling.warps_down * kFragment;  // Of all pieces together.
    unrolled<kManyRows / kRows>([&](int round) {
      const auto publish = [&](auto* pieces) {
        // A thread's two parts are neighbouring columns. Stored apart, they would collide in banks.
        unrolled<4 * kRows / 8>([&](int i) {
          const int element = i % 4, block = i / 4;
          const int row = (block % 2 * 8) + gpu::Sums::column_of(element);
          const int column =
              Weights<T, Bits>::column_of(first_place() + gpu::Sums::row_of(element), part(0));
          auto& piece = pieces[(block / 2 * kAcross) + (column / kColumnsInWarp)];
          const auto sum = [&](int j) { return sums_[j][(round * kRows / 8) + block][element]; };
          *reinterpret_cast<float2*>(&piece[row][column % kColumnsInWarp]) = {sum(0), sum(1)};
        });
      };
      output.write_pieces(publish, [&](int piece) {
        return Corner{(round * kRows) + (piece / kAcross * kFragment),
                      piece % kAcross * kColumnsInWarp};
      });
    });
  }

 private:
  // With 4 bits, two warps load the same fragment and take different parts of it.
  __forceinline__ int first_place() const { return 2 * warp_ / kParts * kFragment; }
  __forceinline__ int part(int j) const { return (2 * warp_ % kParts) + j; }

  const int warp_ = gpu::this_warp();
  gpu::Sums sums_[2][kManyRows / 8] = {};
};

}  // namespace ds_jit::ragged
