// Brings a step's weights into shared memory as the 16-bit floats that warpgroups multiply.
#pragma once

#include "kernels_src/common/warpgroup.h"
#include "kernels_src/ops/ragged/expert_tile.h"
#include "kernels_src/ops/ragged/weights.h"

namespace ds_jit::ragged {

// Floats are copied in the background. Integers wait in registers for one step, and are then
// converted. Each of their packets becomes one packet for each part, so the columns are out of
// order in the way that Weights::column_of describes.
template <class T, int Bits, int Threads>
class StagedWeights {
 public:
  static constexpr int kDepth = gpu::kSwizzledColumns;
  static constexpr int kTiles = gpu::WarpgroupSums::kColumns / gpu::kSwizzledColumns;
  using Tiles = gpu::SwizzledTile<T, kDepth>[kTiles];

  __forceinline__ StagedWeights(const GroupedProduct& product, const ExpertTile& tile)
      : product_(product), tile_(tile) {}

  __forceinline__ void start_fetching([[maybe_unused]] Tiles& tiles, int depth) {
    const int rows = product_.depth - depth, width = product_.columns / kParts;
    const auto* weights = tile_.weights<uint16_t>(product_, depth, width);
    if constexpr (Bits == 16) {
      gpu::unrolled<kTiles>([&](int i) {
        const int column = tile_.first_column + (i * gpu::kSwizzledColumns);
        tiles[i].template start_filling<Threads>(reinterpret_cast<const T*>(weights) + column,
                                                 width, rows, width - column);
      });
    } else {
      const int column =
          (tile_.first_column / kParts) + (((own_tile() * kAcross) + packet()) * kLanes);
      gpu::unrolled<kHeld>([&](int i) {
        const bool exists = row(i) < rows && column < width;
        held_[i] = exists ? Words::at(weights + column + (int64_t{row(i)} * width), 0) : Words{};
      });
    }
  }

  // Must come before the next start_fetching.
  __forceinline__ void finish_fetching([[maybe_unused]] Tiles& tiles) const {
    if constexpr (Bits < 16) {
      gpu::unrolled<kHeld * kParts>([&](int i) {
        const int part = i % kParts;
        const auto word = [&](int j) {
          return Weights<T, Bits>::part_of(held_[i / kParts][j], part);
        };
        tiles[own_tile()].packet_at(row(i / kParts), (packet() * kParts) + part) = {
            word(0), word(1), word(2), word(3)};
      });
    }
  }

 private:
  using Words = gpu::Elements<unsigned, 4>;
  static constexpr int kLanes = gpu::kLanesOf<T>;
  static constexpr int kParts = Weights<T, Bits>::kParts;

  // A warp reads whole rows, and each eight lanes write to one tile in eight different banks.
  static constexpr int kAcross = 8 / kParts;
  static constexpr int kDown = Threads / gpu::kWarp * kParts;
  static constexpr int kHeld = kDepth / kDown;
  static_assert(8 * kTiles == gpu::kWarp);

  static __forceinline__ int own_tile() { return gpu::this_lane() / 8; }
  static __forceinline__ int packet() { return gpu::this_lane() % kAcross; }
  static __forceinline__ int row(int i) {
    const auto warp = static_cast<int>(threadIdx.x / gpu::kWarp);
    return (i * kDown) + (warp * kParts) + (gpu::this_lane() % 8 / kAcross);
  }

  const GroupedProduct& product_;
  const ExpertTile& tile_;
  Words held_[kHeld] = {};
};

}  // namespace ds_jit::ragged
