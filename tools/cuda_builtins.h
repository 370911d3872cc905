// What NVRTC predefines, so that clang-tidy can read a .cu file as C++.
#pragma once

#define __align__(bytes) __attribute__((aligned(bytes)))
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__
#define memcpy __builtin_memcpy

struct float2 {
  float x, y;
};
struct uint2 {
  unsigned x, y;
};
struct uint3 {
  unsigned x, y, z;
};
struct uint4 {
  unsigned x, y, z, w;
};
extern const uint3 threadIdx, blockIdx, blockDim, gridDim;

template <class Words>
void __stwb(Words* address, Words value);
unsigned long long __cvta_generic_to_shared(const void* address);
void __syncthreads();
int __syncthreads_or(int predicate);
void __syncwarp();
void __threadfence();
int atomicAdd(int* address, int value);
unsigned atomicInc(unsigned* address, unsigned last);
float __ldcg(const float* address);
template <class Value>
Value __shfl_sync(unsigned mask, Value value, int lane);
int __shfl_up_sync(unsigned mask, int value, unsigned distance);
unsigned __ballot_sync(unsigned mask, int predicate);
int __reduce_add_sync(unsigned mask, int value);
unsigned __reduce_max_sync(unsigned mask, unsigned value);
int __popc(unsigned bits);
[[noreturn]] void __trap();
float __shfl_xor_sync(unsigned mask, float value, int distance);

float __expf(float value);
unsigned long long __umul64hi(unsigned long long a, unsigned long long b);
float __fdividef(float value, float divisor);
float __frcp_rn(float value);
int __float2int_rn(float value);
unsigned __float_as_uint(float value);
float __uint_as_float(unsigned bits);
void sincosf(float angle, float* sine, float* cosine);
