// The macros that sources test, or put on declarations. Both halves of a .cu file see the same.
#pragma once

// Fixed, so that a binary outlives an upgrade of torch. They name the interfaces that these
// headers follow.
#define TORCH_VERSION_MAJOR 2
#define TORCH_VERSION_MINOR 8
#define TORCH_VERSION_PATCH 0

#ifdef __CUDACC__
#define C10_HOST_DEVICE __host__ __device__
#define C10_DEVICE __device__
#define C10_HOST __host__
#define DS_JIT_DETAIL_BEGIN_BOTH_SIDES _Pragma("clang force_cuda_host_device begin")
#define DS_JIT_DETAIL_END_BOTH_SIDES _Pragma("clang force_cuda_host_device end")
#else
#define C10_HOST_DEVICE
#define C10_DEVICE
#define C10_HOST
#define DS_JIT_DETAIL_BEGIN_BOTH_SIDES
#define DS_JIT_DETAIL_END_BOTH_SIDES
#endif

#define C10_API
#define TORCH_API
#define TORCH_CUDA_CPP_API
#define C10_RESTRICT __restrict__
#define C10_UNUSED [[maybe_unused]]
#define C10_ALWAYS_INLINE inline
#define C10_LIKELY(condition) (condition)
#define C10_UNLIKELY(condition) (condition)
#define C10_WARP_SIZE 32
#define C10_LAUNCH_BOUNDS_0 __launch_bounds__(256, 4)
#define C10_LAUNCH_BOUNDS_1(threads) __launch_bounds__(threads)
#define C10_LAUNCH_BOUNDS_2(threads, blocks) __launch_bounds__(threads, blocks)
#define CUDA_KERNEL_ASSERT(condition) assert(condition)

#define DS_JIT_DETAIL_JOIN_NOW(first, second) first##second
#define C10_CONCATENATE(first, second) DS_JIT_DETAIL_JOIN_NOW(first, second)
#define DS_JIT_DETAIL_QUOTE_NOW(text) #text
#define C10_STRINGIZE(text) DS_JIT_DETAIL_QUOTE_NOW(text)
