// Computes a tile of a grouped product with the warpgroups of sm_90a. The last warpgroup only
// fetches. The others never wait for each other, so one converts its weights while the tensor cores
// work for another.
#pragma once

#include "kernels_src/common/stage_barrier.h"
#include "kernels_src/ops/ragged/warpgroup_shares.h"

namespace ds_jit::ragged {

template <class T, int Bits, class Share>
class WarpgroupProduct {
  struct Stage {
    GroupInput<T> input;
    typename Share::WeightTile weights;
  };
  static constexpr int kStages = kWarpgroupSharedBytes / sizeof(Stage);
  static constexpr int kFetchingThreads = kWarpgroupThreads - kGroupTiling.threads();

 public:
  __forceinline__ WarpgroupProduct(const GroupedProduct& product, const ExpertTile& tile)
      : product_(product), tile_(tile) {}

  __forceinline__ void compute() const {
    __shared__ Barriers barriers[kStages];
    if (threadIdx.x < kStages) {
      barriers[threadIdx.x].filled.expect(kFetchingThreads);
      barriers[threadIdx.x].used.expect(kGroupTiling.warps());
    }
    __syncthreads();
    if (gpu::this_warp() >= kGroupTiling.warps()) {
      gpu::lower_registers_to<56>();
      fetch(barriers);
    } else {
      gpu::raise_registers_to<224>();
      multiply(barriers);
    }
  }

 private:
  struct Barriers {
    gpu::StageBarrier filled, used;
  };

  static __forceinline__ Stage& stage_of(unsigned step) {
    return reinterpret_cast<Stage*>(product_memory)[step % kStages];
  }

  __forceinline__ void fetch(Barriers* barriers) const {
#pragma unroll 1
    for (unsigned step = 0; step * kGroupDepth < product_.depth; ++step) {
      Barriers& own = barriers[step % kStages];
      if (step >= kStages) own.used.wait((step / kStages) - 1);
      tile_.start_fetching<T, Bits, kFetchingThreads>(product_, stage_of(step),
                                                      static_cast<int>(step * kGroupDepth));
      own.filled.arrive_after_copies();
    }
    gpu::wait_for_copies<0>();
  }

  __forceinline__ void multiply(Barriers* barriers) const {
    const ProductOutput<T, Bits, kGroupTiling.warps(), 1> output(product_, tile_);
    output.prefetch_scales(kGroupTiling.columns());
    Share share;
    share.wait();
#pragma unroll 1
    for (unsigned step = 0; step * kGroupDepth < product_.depth; ++step) {
      barriers[step % kStages].filled.wait(step / kStages);
      gpu::release_to_warpgroups();
      share.start_adding(stage_of(step).input, stage_of(step).weights);
      // That has waited for the products of the step before.
      if (step > 0 && gpu::this_lane() == 0) barriers[(step - 1) % kStages].used.arrive();
    }
    share.wait();
    share.write(output);
  }

  const GroupedProduct& product_;
  const ExpertTile& tile_;
};

}  // namespace ds_jit::ragged
