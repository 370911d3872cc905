// Finishes the sums of a grouped product's tile, and writes them in whole packets.
#pragma once

#include "kernels_src/common/fragments.h"
#include "kernels_src/ops/inference/activations.h"
#include "kernels_src/ops/ragged/expert_tile.h"
#include "kernels_src/ops/ragged/tilings.h"

namespace ds_jit::ragged {

using gpu::kFragment;
using gpu::unrolled;

// It holds the operands' tiles, and then the sums.
extern __shared__ __align__(1024) uint4 product_memory[];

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

struct Corner {
  int row, column;  // Within the tile.
};

// The sums pass through shared memory, in pieces of kFragment x kColumnsInWarp for each warp. That
// orders their columns, and brings together the layers of warps that shared the depth.
template <class T, int Bits, int WarpsInLayer, int Layers>
class ProductOutput {
 public:
  using Piece = float[kFragment][kColumnsInWarp + 4];
  static constexpr int kSharedBytes = sizeof(Piece) * WarpsInLayer * Layers;

  __forceinline__ ProductOutput(const GroupedProduct& product, const ExpertTile& tile)
      : product_(product), tile_(tile) {}

  // Otherwise the tensor cores would be idle while the first packets wait for their scales.
  __forceinline__ void prefetch_scales(int columns) const {
    const auto column = static_cast<int>(threadIdx.x) * kLanes;
    if (Bits == 16 || column >= min(columns, product_.columns - tile_.first_column)) return;
    const T* scales =
        static_cast<const T*>(product_.scales) + place_of(tile_.first_column + column);
    asm volatile("prefetch.global.L1 [%0];" ::"l"(scales));
  }

  // `publish` is given the pieces to fill, and `corner_of` tells where one of them belongs.
  template <class Publish, class CornerOf>
  __forceinline__ void write_pieces(const Publish& publish, const CornerOf& corner_of) const {
    constexpr int kPacketsInRow = kColumnsInWarp / kLanes;
    constexpr int kThreads = WarpsInLayer * Layers * gpu::kWarp;
    static_assert(WarpsInLayer * kFragment * kPacketsInRow % kThreads == 0);
    __syncthreads();
    publish(pieces());
    __syncthreads();
#pragma unroll 1
    for (unsigned first = 0; first < WarpsInLayer * kFragment * kPacketsInRow; first += kThreads) {
      // The remainder tells the compiler that a thread keeps its row and column within a piece.
      const auto i = static_cast<int>(first + (threadIdx.x % kThreads));
      const int warp = i / (kFragment * kPacketsInRow);
      write_packet(warp, corner_of(warp), i / kPacketsInRow % kFragment,
                   i % kPacketsInRow * kLanes);
    }
  }

 private:
  static constexpr int kLanes = gpu::kLanesOf<T>;
  using Packet = gpu::Packet<T, kLanes>;

  static __forceinline__ Piece* pieces() { return reinterpret_cast<Piece*>(product_memory); }

  // Among the scales or the biases.
  __forceinline__ int64_t place_of(int column) const {
    return (int64_t{tile_.expert} * product_.columns) + column;
  }

  // The row and the column are within that warp's piece.
  __forceinline__ void write_packet(int warp, Corner corner, int row, int column) const {
    const int tile_row = corner.row + row;
    const int output_column = tile_.first_column + corner.column + column;
    if (tile_row >= tile_.rows || output_column >= product_.columns) return;

    using Floats = gpu::Elements<float, kLanes>;
    Floats sums = Floats::at(pieces()[warp][row], column);
    unrolled<Layers - 1>([&](int layer) {
      const Floats more = Floats::at(pieces()[warp + ((layer + 1) * WarpsInLayer)][row], column);
      sums = Floats::of([&](int i) { return sums[i] + more[i]; });
    });
    const int64_t of_expert = place_of(output_column);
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
};

}  // namespace ds_jit::ragged
