// Defines the macros that differ between the compilers of the GPU and the CPU.
#pragma once

// NVRTC runs with -default-device, so no function needs a __device__ mark.
#ifdef __CUDACC__
#define DS_JIT_DETAIL_INLINE __forceinline__
#else
#define DS_JIT_DETAIL_INLINE __attribute__((always_inline)) inline
#endif

// For a CPU loop over a kernel's body. A long chain of dependent instructions, such as a
// polynomial, would otherwise leave the vector units waiting.
#define DS_JIT_DETAIL_INTERLEAVE _Pragma("clang loop interleave_count(4)")

// NVRTC 11 cannot look at a number's bits in a constant expression.
#ifdef __has_builtin
#if __has_builtin(__builtin_bit_cast) && __has_builtin(__builtin_is_constant_evaluated)
#define DS_JIT_DETAIL_HAS_BIT_CAST
#endif
#endif

#ifdef DS_JIT_DETAIL_HAS_BIT_CAST
#define DS_JIT_DETAIL_CONSTEXPR constexpr DS_JIT_DETAIL_INLINE
#define DS_JIT_DETAIL_IF_CONSTANT(value) \
  if (__builtin_is_constant_evaluated()) return value
#else
#define DS_JIT_DETAIL_CONSTEXPR DS_JIT_DETAIL_INLINE
#define DS_JIT_DETAIL_IF_CONSTANT(value)
#endif
