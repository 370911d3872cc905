// Computes a tile of a grouped product with the warpgroups of sm_90a.
#pragma once

#include "kernels_src/ops/ragged/warpgroup_shares.h"

namespace ds_jit::ragged {

template <class T, int Bits, class Share>
class WarpgroupProduct {
  static constexpr int kThreads = kGroupTiling.threads();
  static constexpr int kStages = 4;
  static constexpr int kAhead = kStages - 2;  // The products of two steps are in flight.

 public:
  __forceinline__ WarpgroupProduct(const GroupedProduct& product, const ExpertTile& tile)
      : product_(product), tile_(tile) {}

  __forceinline__ void multiply() {
    unrolled<kAhead>([&](int step) { start_fetching(step); });
    share_.wait();
    for (int step = 0; step * kGroupDepth < product_.depth; ++step) {
      gpu::wait_for_copies<kAhead - 1>();
      gpu::release_to_warpgroups();
      __syncthreads();
      start_fetching(step + kAhead);  // First, since starting a product waits for the last ones.
      share_.start_adding(stage_of(step).input, stage_of(step).weights);
    }
    share_.wait();
  }

  __forceinline__ void write_output() const {
    share_.write(ProductOutput<T, Bits, kGroupTiling.warps(), 1>(product_, tile_));
  }

 private:
  struct Stage {
    GroupInput<T> input;
    typename Share::WeightTile weights;
  };
  static_assert(kStages * sizeof(Stage) <= kWarpgroupSharedBytes);

  static __forceinline__ Stage& stage_of(unsigned step) {
    return reinterpret_cast<Stage*>(product_memory)[step % kStages];
  }

  __forceinline__ void start_fetching(int step) const {
    tile_.start_fetching<T, Bits, kThreads>(product_, stage_of(step), step * kGroupDepth);
  }

  const GroupedProduct& product_;
  const ExpertTile& tile_;
  Share share_;
};

}  // namespace ds_jit::ragged
