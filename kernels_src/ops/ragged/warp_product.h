// Computes a tile of a grouped product, with each warp multiplying fragments by itself.
#pragma once

#include "kernels_src/common/shared_tile.h"
#include "kernels_src/ops/ragged/product_output.h"
#include "kernels_src/ops/ragged/weights.h"

namespace ds_jit::ragged {

template <class T, int Bits, int Rows>
class WarpProduct {
  static constexpr ProductTiling kTiling = product_tiling(Rows);
  static constexpr int kThreads = kTiling.threads();
  static constexpr int kStages = kTiling.stages;
  static constexpr int kDepth = kTiling.depth;
  static constexpr int kWarpsAcross = kTiling.warps_across;
  static constexpr int kWarpsInLayer = kTiling.warps_down * kWarpsAcross;
  static constexpr int kWarpsDeep = kTiling.warps_deep;
  static constexpr int kParts = Weights<T, Bits>::kParts;

  // A warp's share of a step, in fragments.
  static constexpr int kDown = Rows / kTiling.warps_down / kFragment;
  static constexpr int kAcross = kColumnsInWarp / kParts / kFragment;
  static constexpr int kSlices = kDepth / kWarpsDeep / kFragment;

 public:
  __forceinline__ WarpProduct(const GroupedProduct& product, const ExpertTile& tile)
      : product_(product), tile_(tile), warp_(gpu::this_warp()) {}

  // A slice is loaded while the one before it is multiplied. So by the time of a step's last
  // product, its stage has been read and can be filled again.
  __forceinline__ void multiply() {
    unrolled<kStages>([&](int stage) { start_fetching(stage, stage * kDepth); });
    gpu::wait_for_copies<kStages - 1>();
    __syncthreads();
    Slice current = load(0, 0);
    for (int depth = 0, stage = 0; depth < product_.depth; depth += kDepth) {
      unrolled<kSlices>([&](int slice) {
        const bool is_last = slice == kSlices - 1;
        const int next_stage = stage == kStages - 1 ? 0 : stage + 1;
        if (is_last) {
          gpu::wait_for_copies<kStages - 2>();
          __syncthreads();
        }
        const Slice next = is_last ? load(next_stage, 0) : load(stage, slice + 1);
        if (is_last) {
          start_fetching(stage, depth + (kStages * kDepth));
          stage = next_stage;
        }
        add_product_of(current);
        current = next;
      });
    }
  }

  __forceinline__ void write_output() const {
    const Output output(product_, tile_);
    unrolled<kDown>([&](int down) {
      output.write_pieces([&](auto* pieces) { publish(sums_[down], pieces[warp_]); },
                          [&](int warp) {
                            return Corner{first_row_of(warp) + (down * kFragment),
                                          first_column_of(warp)};
                          });
    });
  }

 private:
  using Output = ProductOutput<T, Bits, kWarpsInLayer, kWarpsDeep>;
  using RowSums = gpu::Sums[kAcross][kParts][2];

  struct Stage {
    gpu::SharedTile<T, Rows, kDepth> input;
    gpu::SharedTile<uint16_t, kDepth, kTiling.columns() / kParts> weights;
  };
  static_assert(kStages * sizeof(Stage) == kTiling.shared_bytes(Rows, Bits));
  static_assert(kStages * sizeof(Stage) >= Output::kSharedBytes);

  struct Slice {
    gpu::LeftFragment input[kDown];
    gpu::RightFragment weights[kAcross];
  };

  static __forceinline__ Stage* stages() { return reinterpret_cast<Stage*>(product_memory); }

  static __forceinline__ int first_row_of(int warp) {
    return warp % kWarpsInLayer / kWarpsAcross * kDown * kFragment;
  }
  static __forceinline__ int first_column_of(int warp) {
    return warp % kWarpsAcross * kColumnsInWarp;
  }

  __forceinline__ void start_fetching(int stage, int depth) const {
    tile_.start_fetching<T, Bits, kThreads>(product_, stages()[stage], depth);
  }

  __forceinline__ Slice load(int stage, int slice) const {
    const Stage& tiles = stages()[stage];
    const int depth = ((warp_ / kWarpsInLayer * kSlices) + slice) * kFragment;
    Slice loaded;
    unrolled<kDown>([&](int i) {
      loaded.input[i] = tiles.input.left(first_row_of(warp_) + (i * kFragment), depth);
    });
    unrolled<kAcross>([&](int i) {
      loaded.weights[i] = tiles.weights.right_transposed(
          depth, (first_column_of(warp_) / kParts) + (i * kFragment));
    });
    return loaded;
  }

  __forceinline__ void add_product_of(const Slice& slice) {
    unrolled<kAcross * kParts>([&](int i) {
      const int across = i / kParts, part = i % kParts;
      const auto weights = Weights<T, Bits>::part_of(slice.weights[across], part);
      unrolled<kDown>([&](int down) {
        gpu::Sums* sums = sums_[down][across][part];
        gpu::multiply_add<T>(sums[0], sums[1], slice.input[down], weights);
      });
    });
  }

  static __forceinline__ void publish(const RowSums& sums, typename Output::Piece& published) {
    unrolled<2 * kAcross>([&](int block) {
      unrolled<4 * kParts>([&](int i) {
        const int element = i / kParts, part = i % kParts;
        const int column =
            Weights<T, Bits>::column_of((8 * block) + gpu::Sums::column_of(element), part);
        published[gpu::Sums::row_of(element)][column] = sums[block / 2][part][block % 2][element];
      });
    });
  }

  const GroupedProduct& product_;
  const ExpertTile& tile_;
  const int warp_;
  RowSums sums_[kDown] = {};
};

}  // namespace ds_jit::ragged
