// Loads what a token reads only once: the weights and the KV cache.
#pragma once

#include "kernels_src/common/packet.h"

namespace ds_jit::generation {

// The words stay out of the L1 cache, and are the first to leave L2, where they would push out the
// activations. Other warps want the rest of their line. A read-only load (.nc) would not do, since
// the assembler may move that to after the wait for the previous kernel.
template <int Words>
__forceinline__ void load_once(unsigned* words, const void* address) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  unsigned long long policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
#define DS_JIT_LOAD "ld.global.L1::no_allocate.L2::cache_hint.L2::128B"
  if constexpr (Words == 4) {
    asm volatile(DS_JIT_LOAD ".v4.u32 {%0, %1, %2, %3}, [%4], %5;"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "l"(address), "l"(policy));
  } else {
    asm volatile(DS_JIT_LOAD ".v2.u32 {%0, %1}, [%2], %3;"
                 : "=r"(words[0]), "=r"(words[1])
                 : "l"(address), "l"(policy));
  }
#undef DS_JIT_LOAD
#else
  const auto loaded = gpu::Elements<unsigned, Words>::at(address, 0);
  gpu::unrolled<Words>([&](int i) { words[i] = loaded[i]; });
#endif
}

}  // namespace ds_jit::generation
