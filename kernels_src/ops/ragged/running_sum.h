// Sums a number over the lanes of a warp, as the kernels that place the experts' rows need to.
#pragma once

#include "kernels_src/common/warp.h"

namespace ds_jit::ragged {

// The sum over this lane and those before it.
__forceinline__ int running_sum(int value) {
  gpu::unrolled<5>([&](int i) {
    const int before = __shfl_up_sync(~0U, value, 1 << i);
    if (gpu::this_lane() >= 1 << i) value += before;
  });
  return value;
}

__forceinline__ int of_last_lane(int value) { return __shfl_sync(~0U, value, gpu::kWarp - 1); }

}  // namespace ds_jit::ragged
