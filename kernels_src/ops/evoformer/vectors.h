// Holds one head's vectors for a warp's 16 tokens in registers, and multiplies them by tiles.
// `HeadSize` is a multiple of 16, and a smaller head is padded with zeros.
#pragma once

#include "kernels_src/ops/evoformer/stages.h"

namespace ds_jit::evoformer {

// How many blocks share a multiprocessor. A thread gets 128 or 168 registers, about what it needs.
template <int HeadSize>
constexpr int kResidentBlocks = HeadSize <= 32 ? 4 : 3;

template <class T, int HeadSize>
struct Vectors {
  static constexpr int kFragments = HeadSize / kFragment;

  explicit __forceinline__ Vectors(const Window<const T>& window) {
    unrolled<kFragments>([&](int i) { fragments[i] = window.fragment(i * kFragment); });
  }

  __forceinline__ Vectors(const Tile<T, HeadSize>& tile, int row) {
    unrolled<kFragments>([&](int i) { fragments[i] = tile.left(row, i * kFragment); });
  }

  // The dot product of each vector with each of 16 rows of the tile.
  __forceinline__ Patch dot(const Tile<T, HeadSize>& tile, int row) const {
    Patch products{};
    unrolled<kFragments>(
        [&](int i) { products.add_product<T>(fragments[i], tile.right(row, i * kFragment)); });
    return products;
  }

  LeftFragment fragments[kFragments];
};

template <class T, int HeadSize>
struct WeightedSums {
  static constexpr int kPatches = HeadSize / kFragment;

  // Adds 16 rows of the tile to each vector, with the weights in that vector's row of the patch.
  __forceinline__ void add(const Patch& weights, const Tile<T, HeadSize>& tile, int row) {
    const LeftFragment rounded = weights.rounded<T>();
    unrolled<kPatches>([&](int i) {
      patches[i].template add_product<T>(rounded, tile.right_transposed(row, i * kFragment));
    });
  }

  // There is a factor for each of the lane's rows.
  __forceinline__ void scale(const float (&factors)[2]) {
    unrolled<kPatches>([&](int patch) {
      Patch::each([&](int i) { patches[patch][i] *= factors[Patch::side_of(i)]; });
    });
  }

  __forceinline__ void store(const Window<T>& window) const {
    unrolled<kPatches>(
        [&](int i) { window.store(i * kFragment, patches[i].template rounded<T>()); });
  }

  Patch patches[kPatches];
};

}  // namespace ds_jit::evoformer
