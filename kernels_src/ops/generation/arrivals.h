// Finds the last of the blocks that share a result, so that it can merge what the others wrote.
#pragma once

#include <ds_jit/detail/basics.h>

namespace ds_jit::generation {

// Publishes the block's writes, and sees those of the blocks that came before. Returns their count,
// which goes back to zero after `last`.
__forceinline__ unsigned arrive(unsigned* count, unsigned last) {
  unsigned before = 0;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
  asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
               : "=r"(before)
               : "l"(count), "r"(last)
               : "memory");
#else
  __threadfence();
  before = atomicInc(count, last);
  __threadfence();
#endif
  return before;
}

// All threads of the block must call this.
__forceinline__ bool is_last_of(int splits, unsigned* arrivals) {
  __syncthreads();
  bool is_last = false;
  if (threadIdx.x == 0) {
    const auto last = static_cast<unsigned>(splits - 1);
    is_last = arrive(arrivals, last) == last;
  }
  return __syncthreads_or(is_last ? 1 : 0) != 0;
}

}  // namespace ds_jit::generation
