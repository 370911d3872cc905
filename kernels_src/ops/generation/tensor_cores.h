// Wraps the tensor cores' smallest product of 16-bit floats.
//
// A warp's lanes form 8 groups of 4. In a matrix of 8 x 8, each group has one row, and each of its
// lanes has two adjacent elements in one word.
#pragma once

#include "kernels_src/common/rows.h"

namespace ds_jit::generation {

using gpu::kWarp;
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

// The shuffle tells the compiler that all lanes agree, so that it need not expect them to diverge.
__forceinline__ int this_warp() {
  return __shfl_sync(~0U, static_cast<int>(threadIdx.x / kWarp), 0);
}

__forceinline__ int this_lane() { return static_cast<int>(threadIdx.x % kWarp); }
__forceinline__ int this_group() { return this_lane() / 4; }
__forceinline__ int place_in_group() { return this_lane() % 4; }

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
