// Defines the 16 x 16 floats in which a warp holds a product, and arithmetic along their rows.
#pragma once

#include "kernels_src/common/fragments.h"
#include "kernels_src/common/rows.h"
#include "kernels_src/ops/evoformer/arguments.h"

namespace ds_jit::evoformer {

using gpu::kFragment, gpu::LeftFragment, gpu::unrolled;

constexpr int kPatchesInTile = kTile / kFragment;

// A lane has eight elements in two rows, in the same order as in a LeftFragment.
struct Patch {
  static constexpr int kElements = 8;

  __forceinline__ float& operator[](int i) { return halves[i / 4][i % 4]; }
  __forceinline__ float operator[](int i) const { return halves[i / 4][i % 4]; }

  // Which of the lane's two rows an element is in.
  static __forceinline__ int side_of(int i) { return i / 2 % 2; }
  static __forceinline__ int row_on(int side) { return gpu::Sums::row_of(2 * side); }
  static __forceinline__ int row_of(int i) { return row_on(side_of(i)); }
  static __forceinline__ int column_of(int i) { return (8 * (i / 4)) + gpu::Sums::column_of(i); }

  template <class Visit>
  static __forceinline__ void each(const Visit& visit) {
    unrolled<kElements>(visit);
  }

  template <class Element>
  static __forceinline__ Patch of(const Element& element) {
    Patch patch;
    each([&](int i) { patch[i] = element(i); });
    return patch;
  }

  template <class T>
  static __forceinline__ Patch widened(const LeftFragment& fragment) {
    const auto& words = fragment.words;
    const gpu::Pairs<T> pairs{{{words[0], words[1], words[2], words[3]}}};
    return of([&](int i) { return pairs[i]; });
  }

  template <class T>
  __forceinline__ LeftFragment rounded() const {
    return gpu::rounded<T>(halves[0], halves[1]);
  }

  // Adds a * transposed(b).
  template <class T>
  __forceinline__ void add_product(const LeftFragment& a, const gpu::RightFragment& b) {
    gpu::multiply_add<T>(halves[0], halves[1], a, b);
  }

  gpu::Sums halves[2];
};

// The four lanes of a group share a row. Each of them gets the result.
__forceinline__ float sum_along_row(float value) {
  return gpu::across_lanes(value, 1, 4, gpu::Sum());
}
__forceinline__ float max_along_row(float value) {
  return gpu::across_lanes(value, 1, 4, gpu::Largest());
}

__forceinline__ bool leads_row() { return gpu::place_in_group() == 0; }

// The first row of a tile that belongs to this warp.
__forceinline__ int warp_row() { return gpu::this_warp() * kFragment; }

}  // namespace ds_jit::evoformer
