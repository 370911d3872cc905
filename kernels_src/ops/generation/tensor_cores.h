// Wraps the tensor cores' smallest product of 16-bit floats.
#pragma once

#include "kernels_src/common/rows.h"
#include "kernels_src/common/warp.h"

namespace ds_jit::generation {

using gpu::kWarp;
using gpu::place_in_group;
using gpu::this_group;
using gpu::this_lane;
using gpu::this_warp;
using gpu::unrolled;

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
template <class T>
constexpr bool kHasTensorCores = sizeof(T) == 2;
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 750
template <class T>
constexpr bool kHasTensorCores = detail::same<T, half>;
#else
template <class T>
constexpr bool kHasTensorCores = false;
#endif

__forceinline__ unsigned transposed(unsigned matrix) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 750
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(matrix));
#endif
  return matrix;
}

// Adds upper * transposed(right) to the first two sums, and lower * transposed(right) to the
// others.
template <class T>
__forceinline__ void multiply_add([[maybe_unused]] float (&sums)[4],
                                  [[maybe_unused]] unsigned upper, [[maybe_unused]] unsigned lower,
                                  [[maybe_unused]] unsigned right) {
#ifdef __CUDA_ARCH__
#define DS_JIT_MMA(type)                                                    \
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32." type "." type        \
               ".f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"   \
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) \
               : "r"(upper), "r"(lower), "r"(right))
  if constexpr (detail::same<T, half>) {
    DS_JIT_MMA("f16");
  } else {
    DS_JIT_MMA("bf16");
  }
#undef DS_JIT_MMA
#endif
}

}  // namespace ds_jit::generation
