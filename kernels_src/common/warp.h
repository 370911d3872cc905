// Tells a thread its place in its grid, and in its block as the tensor cores see it.
//
// A warp's lanes form 8 groups of 4. In a matrix of 8 x 8, each group has one row, and each of its
// lanes has two adjacent elements.
#pragma once

#include "kernels_src/common/packet.h"

namespace ds_jit::gpu {

// The shuffle tells the compiler that all lanes agree, so that it need not expect them to diverge.
__forceinline__ int this_warp() {
  return __shfl_sync(~0U, static_cast<int>(threadIdx.x / kWarp), 0);
}

__forceinline__ int this_lane() { return static_cast<int>(threadIdx.x % kWarp); }
__forceinline__ int this_group() { return this_lane() / 4; }
__forceinline__ int place_in_group() { return this_lane() % 4; }

// For a grid that is flattened to one dimension. Returns the block's position along the innermost
// axis, and removes that axis from its number.
__forceinline__ int take_axis(unsigned& block, int extent) {
  const unsigned position = block % extent;
  block /= extent;
  return static_cast<int>(position);
}

}  // namespace ds_jit::gpu
