// Defines the macro that forces a function to be inlined, on the GPU and the CPU.
#pragma once

// NVRTC runs with -default-device, so no function needs a __device__ mark.
#ifdef __CUDACC__
#define DS_JIT_DETAIL_INLINE __forceinline__
#else
#define DS_JIT_DETAIL_INLINE __attribute__((always_inline)) inline
#endif
