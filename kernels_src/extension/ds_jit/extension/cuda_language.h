// What nvcc defines before a .cu file. Its keywords stay as words, by which the file is split.
#pragma once

#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 4
#define __CUDACC_VER_BUILD__ 0
#define __CUDACC_RELAXED_CONSTEXPR__ 1

#define __global__ __global__
#define __device__ __device__
#define __host__ __host__
#define __constant__ __constant__
#define __shared__ __shared__
#define __forceinline__ __forceinline__
#define __align__(bytes) __attribute__((aligned(bytes)))

#undef C10_HOST_DEVICE
#undef C10_DEVICE
#undef C10_HOST
#define C10_HOST_DEVICE __host__ __device__
#define C10_DEVICE __device__
#define C10_HOST __host__

#ifndef __CUDA_ARCH__
#define __launch_bounds__(...)
#define __maxnreg__(count)
#define __grid_constant__
#endif
