// Computes a tile of a grouped product of 16-bit weights, with the warpgroups of sm_90a.
#pragma once

#include "kernels_src/common/warpgroup.h"
#include "kernels_src/ops/ragged/product_output.h"

namespace ds_jit::ragged {

template <class T>
class WarpgroupProduct {
  static constexpr ProductTiling kTiling = product_tiling(kManyRows);
  static constexpr int kDepth = gpu::kSwizzledColumns;
  static constexpr int kStages = 4;
  static constexpr int kAhead = kStages - 2;  // The products of two steps are in flight.
  static constexpr int kPieces = kTiling.warps_across;

  using Sums = gpu::WarpgroupSums;
  static_assert(Sums::kColumns == kTiling.columns() && kManyRows == kTiling.warps() * kFragment);

 public:
  __forceinline__ WarpgroupProduct(const GroupedProduct& product, const ExpertTile& tile)
      : product_(product), tile_(tile) {}

  __forceinline__ void multiply() {
    const int first_row = gpu::this_warp() / gpu::kWarpsInGroup * Sums::kRows;
    unrolled<kAhead>([&](int step) { start_fetching(step); });
    for (int step = 0; step * kDepth < product_.depth; ++step) {
      gpu::wait_for_copies<kAhead - 1>();
      gpu::release_to_warpgroups();
      __syncthreads();
      const Stage& stage = stage_of(step);
      if (first_row < tile_.rows) {
        sums_.template start_adding<T, kDepth / kFragment>(
            [&](int i) { return stage.input.descriptor(first_row, i * kFragment); },
            [&](int i) { return stage.weights[0].descriptor(i * kFragment, 0); });
      }
      start_fetching(step + kAhead);
      Sums::wait<1>();
    }
    sums_.finish();
  }

  __forceinline__ void write_output() const {
    const ProductOutput<T, 16, kTiling.warps(), 1> output(product_, tile_);
    unrolled<kPieces>([&](int piece) {
      const auto publish = [&](auto& published) {
        constexpr int kBlocks = kColumnsInWarp / 8;
        unrolled<4 * kBlocks>([&](int i) {
          published[gpu::Sums::row_of(i % 4)][(i / 4 * 8) + gpu::Sums::column_of(i)] =
              sums_.blocks[(piece * kBlocks) + (i / 4)][i % 4];
        });
      };
      output.write_pieces(
          publish, [&](int warp) { return Corner{warp * kFragment, piece * kColumnsInWarp}; });
    });
  }

 private:
  struct Stage {
    gpu::SwizzledTile<T, kManyRows> input;
    gpu::SwizzledTile<T, kDepth> weights[Sums::kColumns / gpu::kSwizzledColumns];
  };
  static_assert(kStages * sizeof(Stage) == kWarpgroupSharedBytes);

  static __forceinline__ Stage& stage_of(unsigned step) {
    return reinterpret_cast<Stage*>(product_memory)[step % kStages];
  }

  __forceinline__ void start_fetching(int step) const {
    const int depth = step * kDepth;
    if (const int left = product_.depth - depth; left > 0) {
      Stage& stage = stage_of(step);
      stage.input.template start_filling<kTiling.threads()>(
          tile_.input<T>(product_) + depth, product_.depth, tile_.rows, left);
      const T* weights = tile_.weights<T>(product_, depth, product_.columns);
      unrolled<Sums::kColumns / gpu::kSwizzledColumns>([&](int i) {
        const int column = tile_.first_column + (i * gpu::kSwizzledColumns);
        stage.weights[i].template start_filling<kTiling.threads()>(
            weights + column, product_.columns, left, product_.columns - column);
      });
    }
    gpu::commit_copies();
  }

  const GroupedProduct& product_;
  const ExpertTile& tile_;
  Sums sums_ = {};
};

}  // namespace ds_jit::ragged
