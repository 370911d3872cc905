// What NVRTC predefines, so that clang-tidy can read a .cu file as C++.
#pragma once

#define __global__
#define __forceinline__ inline
#define memcpy __builtin_memcpy

struct uint3 {
  unsigned x, y, z;
};
struct uint4 {
  unsigned x, y, z, w;
};
extern const uint3 threadIdx, blockIdx;
