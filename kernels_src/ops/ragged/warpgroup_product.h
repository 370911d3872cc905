// Computes a tile of a grouped product with the warpgroups of sm_90a.
#pragma once

#include "kernels_src/ops/ragged/product_output.h"
#include "kernels_src/ops/ragged/staged_weights.h"

namespace ds_jit::ragged {

template <class T, int Bits>
class WarpgroupProduct {
  static constexpr ProductTiling kTiling = product_tiling(kManyRows);
  using Staged = StagedWeights<T, Bits, kTiling.threads()>;
  static constexpr int kDepth = Staged::kDepth;
  static constexpr int kStages = 4;
  static constexpr int kAhead = kStages - 2;  // The products of two steps are in flight.
  static constexpr int kPieces = kTiling.warps_across;

  using Sums = gpu::WarpgroupSums;
  static_assert(Sums::kColumns == kTiling.columns() && kManyRows == kTiling.warps() * kFragment);

 public:
  __forceinline__ WarpgroupProduct(const GroupedProduct& product, const ExpertTile& tile)
      : product_(product), tile_(tile), weights_(product, tile) {}

  __forceinline__ void multiply() {
    const int first_row = gpu::this_warp() / gpu::kWarpsInGroup * Sums::kRows;
    unrolled<kAhead>([&](int step) { start_fetching(step); });
    for (int step = 0; step * kDepth < product_.depth; ++step) {
      gpu::wait_for_copies<kAhead - 1>();
      gpu::release_to_warpgroups();
      __syncthreads();
      start_fetching(step + kAhead);  // First, since starting a product waits for the last ones.
      const Stage& stage = stage_of(step);
      if (first_row < tile_.rows) {
        sums_.template start_adding<T, kDepth / kFragment>(
            [&](int i) { return stage.input.descriptor(first_row, i * kFragment); },
            [&](int i) { return stage.weights[0].descriptor(i * kFragment, 0); });
      }
      Sums::wait<1>();
    }
    sums_.finish();
  }

  __forceinline__ void write_output() const {
    const ProductOutput<T, Bits, kTiling.warps(), 1> output(product_, tile_);
    unrolled<kPieces>([&](int piece) {
      const auto publish = [&](auto& published) {
        constexpr int kBlocks = kColumnsInWarp / 8, kParts = Weights<T, Bits>::kParts;
        unrolled<4 * kBlocks>([&](int i) {
          const int block = i / 4, place = (block / kParts * 8) + gpu::Sums::column_of(i);
          published[gpu::Sums::row_of(i % 4)][Weights<T, Bits>::column_of(place, block % kParts)] =
              sums_.blocks[(piece * kBlocks) + block][i % 4];
        });
      };
      output.write_pieces(
          publish, [&](int warp) { return Corner{warp * kFragment, piece * kColumnsInWarp}; });
    });
  }

 private:
  struct Stage {
    gpu::SwizzledTile<T, kManyRows> input;
    typename Staged::Tiles weights;
  };
  static_assert(kStages * sizeof(Stage) == kWarpgroupSharedBytes);

  static __forceinline__ Stage& stage_of(unsigned step) {
    return reinterpret_cast<Stage*>(product_memory)[step % kStages];
  }

  __forceinline__ void start_fetching(int step) {
    if (step > 0) weights_.finish_fetching(stage_of(step - 1).weights);
    const int depth = step * kDepth;
    if (const int left = product_.depth - depth; left > 0) {
      Stage& stage = stage_of(step);
      stage.input.template start_filling<kTiling.threads()>(tile_.input<T>(product_) + depth,
                                                            product_.depth, tile_.rows, left);
      weights_.start_fetching(stage.weights, depth);
    }
    gpu::commit_copies();
  }

  const GroupedProduct& product_;
  const ExpertTile& tile_;
  Staged weights_;
  Sums sums_ = {};
};

}  // namespace ds_jit::ragged
