// Multiplies each expert's rows by that expert's weights, all in one launch.

#include "kernels_src/common/shared_tile.h"
#include "kernels_src/ops/inference/activations.h"
#include "kernels_src/ops/ragged/expert_tile.h"
#include "kernels_src/ops/ragged/tilings.h"
#include "kernels_src/ops/ragged/weights.h"

namespace ds_jit::ragged {

using gpu::kFragment;
using gpu::unrolled;

extern __shared__ uint4 product_memory[];

__forceinline__ float activated(float x, Activation activation) {
  switch (activation) {
    case Activation::kGelu:
      return inference::tanh_gelu(x);
    case Activation::kSilu:
      return inference::times_sigmoid(x, x);
    case Activation::kRelu:
      return x < 0 ? 0 : x;
    default:
      return x;
  }
}

template <class T, int Bits, int Rows>
class ProductTile {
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
  static constexpr int kColumns = kTiling.columns();

  __forceinline__ ProductTile(const GroupedProduct& product, const ExpertTile& tile)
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

  // The sums pass through shared memory, one fragment's rows for each warp at a time. That orders
  // their columns, and brings together the warps that shared the depth.
  __forceinline__ void write_output() const {
    constexpr int kPacketsInRow = kColumnsInWarp / kLanes;
    unrolled<kDown>([&](int down) {
      __syncthreads();
      publish(sums_[down], shared().sums[warp_]);
      __syncthreads();
#pragma unroll 1
      for (int i = static_cast<int>(threadIdx.x); i < kWarpsInLayer * kFragment * kPacketsInRow;
           i += kThreads) {
        write_packet(i / (kFragment * kPacketsInRow), down, i / kPacketsInRow % kFragment,
                     i % kPacketsInRow * kLanes);
      }
    });
  }

 private:
  static constexpr int kLanes = gpu::kLanesOf<T>;
  using Packet = gpu::Packet<T, kLanes>;
  using WarpSums = float[kFragment][kColumnsInWarp + 4];
  using RowSums = gpu::Sums[kAcross][kParts][2];

  struct Stage {
    gpu::SharedTile<T, Rows, kDepth> input;
    gpu::SharedTile<uint16_t, kDepth, kColumns / kParts> weights;
  };
  union Shared {
    Stage stages[kStages];
    WarpSums sums[kWarpsInLayer * kWarpsDeep];
  };
  static_assert(sizeof(Shared) == kTiling.shared_bytes(Rows, Bits));

  struct Slice {
    gpu::LeftFragment input[kDown];
    gpu::RightFragment weights[kAcross];
  };

  static __forceinline__ Shared& shared() { return *reinterpret_cast<Shared*>(product_memory); }

  static __forceinline__ int first_row_of(int warp) {
    return warp % kWarpsInLayer / kWarpsAcross * kDown * kFragment;
  }
  static __forceinline__ int first_column_of(int warp) {
    return warp % kWarpsAcross * kColumnsInWarp;
  }

  __forceinline__ void start_fetching(int stage, int depth) const {
    if (const int left = product_.depth - depth; left > 0) {
      const T* input =
          static_cast<const T*>(product_.input) + (int64_t{tile_.first_row} * product_.depth);
      shared().stages[stage].input.template start_filling<kThreads>(input + depth, product_.depth,
                                                                    tile_.rows, left);
      const int width = product_.columns / kParts, first = tile_.first_column / kParts;
      const uint16_t* weights = static_cast<const uint16_t*>(product_.weights) +
                                (((int64_t{tile_.expert} * product_.depth) + depth) * width);
      shared().stages[stage].weights.template start_filling<kThreads>(weights + first, width, left,
                                                                      width - first);
    }
    gpu::commit_copies();
  }

  __forceinline__ Slice load(int stage, int slice) const {
    const Stage& tiles = shared().stages[stage];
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

  static __forceinline__ void publish(const RowSums& sums, WarpSums& published) {
    unrolled<2 * kAcross>([&](int block) {
      unrolled<4 * kParts>([&](int i) {
        const int element = i / kParts, part = i % kParts;
        const int column = (((8 * block) + gpu::Sums::column_of(element)) * kParts) + part;
        published[gpu::Sums::row_of(element)][column] = sums[block / 2][part][block % 2][element];
      });
    });
  }

  // The row and the column are within what that warp has published.
  __forceinline__ void write_packet(int warp, int down, int row, int column) const {
    const int tile_row = first_row_of(warp) + (down * kFragment) + row;
    const int output_column = tile_.first_column + first_column_of(warp) + column;
    if (tile_row >= tile_.rows || output_column >= product_.columns) return;

    using Floats = gpu::Elements<float, kLanes>;
    Floats sums = Floats::at(shared().sums[warp][row], column);
    unrolled<kWarpsDeep - 1>([&](int layer) {
      const Floats more =
          Floats::at(shared().sums[warp + ((layer + 1) * kWarpsInLayer)][row], column);
      sums = Floats::of([&](int i) { return sums[i] + more[i]; });
    });
    const int64_t of_expert = (int64_t{tile_.expert} * product_.columns) + output_column;
    if constexpr (Bits < 16) {
      const Packet scales = Packet::at(product_.scales, of_expert);
      sums = Floats::of([&](int i) { return sums[i] * scales[i]; });
    }
    if (product_.biases != nullptr) {
      const Packet biases = Packet::at(product_.biases, of_expert);
      sums = Floats::of([&](int i) { return sums[i] + biases[i]; });
    }
    if (product_.activation != Activation::kIdentity) {
      sums = Floats::of([&](int i) { return activated(sums[i], product_.activation); });
    }
    const int64_t output_row = int64_t{tile_.first_row} + tile_row;
    Packet::of([&](int i) {
      return sums[i];
    }).store_at(product_.output, (output_row * product_.columns) + output_column);
  }

  const GroupedProduct& product_;
  const ExpertTile& tile_;
  const int warp_;
  RowSums sums_[kDown] = {};
};

template <class T, int Bits, int Rows>
__global__ void __launch_bounds__(product_tiling(Rows).threads())
    multiply_groups(const GroupedProduct product) {
  using Tile = ProductTile<T, Bits, Rows>;
  const ExpertTile place = find_tile<Rows, Tile::kColumns>(product);
  if (place.rows == 0) return;
  Tile tile(product, place);
  tile.multiply();
  tile.write_output();
}

}  // namespace ds_jit::ragged
