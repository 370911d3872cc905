// The corners of C++ in which a CUDA compiler has two sides to keep in step.

#include <array>
#include <cfloat>
#include <tuple>
#include <type_traits>

#include "programs.h"

namespace classes {

struct Extent {
  Extent() : volume(6), rank(2) {}
  double volume;
  int rank;
};

struct Grid : Extent {  // Its first member lies in the base's padding.
  short stride = 5;
  float step = 0.25f;
};

struct Animal {
  __device__ virtual ~Animal() {}
  __device__ virtual int legs() const = 0;
};

struct Spider : Animal {
  __device__ int legs() const override { return 8; }
};

__global__ void read(double* out, char mark, Grid grid, std::tuple<char, double> pair) {
  give(out, mark, grid.rank, grid.stride, grid.step, sizeof grid, std::get<1>(pair));
}
PROGRAM(parameters) { read<<<1, 1>>>(out, -4, Grid(), {'a', 1.5}); }

__device__ Animal* pet;
__global__ void adopt() { pet = new Spider; }
__global__ void count(double* out) {
  give(out, pet->legs());
  delete pet;
}
PROGRAM(virtual_call_in_a_later_kernel) {
  adopt<<<1, 1>>>();
  count<<<1, 1>>>(out);
}

__device__ __noinline__ float changes_its_copy(float3 point, int n) {
  (&point.x)[n - 2] += 1;
  return point.x + point.y + point.z;
}
KERNEL(structure_by_value, 1) {
  const float3 point{x, 2, 4};
  give(out, changes_its_copy(point, n), changes_its_copy(point, n - 1), point.x, point.y);
}

KERNEL(standard_library, 1) {
  const std::array<int, 3> values{4, n, 9};
  const auto [first, second] = std::make_pair(x, n);
  give(out, values.at(n - 1), std::max(n, 2), first, second, std::isfinite(x), sizeof(uint));
}

}  // namespace classes

namespace kernels {

template <class T, std::enable_if_t<std::is_signed_v<T>, bool> = true>
__global__ void sign(double* out, T) {
  *out = -1;
}
template <class T, std::enable_if_t<std::is_unsigned_v<T>, bool> = true>
__global__ void sign(double* out, T) {
  *out = 1;
}
template <int... kValues>
static __global__ void product(double* out) {
  *out = (1 * ... * kValues);
}
PROGRAM(templates) {
  sign<<<1, 1>>>(out, 1);
  sign<<<1, 1>>>(out + 1, 1u);
  for (const auto kernel : {product<>, product<2, 7>}) kernel<<<1, 1>>>(2 + out++);
}

template <class Function>
__global__ void call(double* out, Function function) {
  *out = function(4);
}
PROGRAM(lambdas) {
  const float scales[] = {0.5f, 3};
  char offset = 9;
  call<<<1, 1>>>(out, [=] __device__(int i) { return (scales[1] * i) + offset; });
  call<<<1, 1>>>(out + 1, [offset] __host__ __device__(int i) { return offset - i; });
}

KERNEL(copied_indices, 2) {
  const auto thread = threadIdx;
  const dim3 block = blockDim;
  give(out + (4 * thread.x), thread.x, block.x, sizeof thread, std::min(warpSize, n));
}

}  // namespace kernels

namespace variables {

__constant__ float weights[2] = {1, 2};
static __device__ int total = 10;
template <class T>
__device__ T largest = 1;

__global__ void add(int* also) {
  total += weights[1];
  *also += 100;
}
__global__ void read(double* out) { give(out, total, largest<float>, largest<int>); }
PROGRAM(symbols) {
  const float five = 5;
  int* address = nullptr;
  cudaMemcpyToSymbol(weights, &five, sizeof five, sizeof five);
  cudaMemcpyToSymbol(largest<float>, &five, sizeof five);
  cudaGetSymbolAddress(reinterpret_cast<void**>(&address), total);
  add<<<1, 1>>>(address);
  read<<<1, 1>>>(out);
}

__device__ int halve(int value) { return value / 2; }
__device__ int negate(int value) { return -value; }
__device__ int (*steps[])(int) = {halve, negate};
KERNEL(function_pointers, 1) { give(out, steps[n - 3](8), steps[n - 2](8)); }

}  // namespace variables

// C++ leaves these undefined, but kernels are written so, and nvcc does what their authors expect.
namespace liberties {

__device__ __attribute__((__noinline__)) short overwritten(short* parts, float2* whole, float x) {
  parts[1] = 1;
  *whole = make_float2(x, x);
  return parts[1];
}
KERNEL(pointer_casts, 1) {
  __shared__ float2 pair;
  give(out, overwritten(reinterpret_cast<short*>(&pair), &pair + n - 3, x));
}

KERNEL(shuffle_of_an_unset_register, 32) {
  double ticket;
  if (threadIdx.x == 0) ticket = atomicAdd(out + 32, 1.0) + 7;
  out[threadIdx.x] = __shfl_sync(~0u, ticket, 0);
}

__device__ int store(double* out) { *out = 1; }
KERNEL(missing_return, 1) {
  store(out);
  out[1] = 2;
}

template <class T>
__device__ T lowest() {
  return -INFINITY;
}
KERNEL(casts_out_of_range, 1) {
  int nearest = 1e10;
  give(out, min(nearest, n), lowest<int>(), lowest<long>(), static_cast<unsigned>(-x * 9),
       static_cast<unsigned char>(x * 1000), static_cast<short>(x * 1e6f));
}

}  // namespace liberties

namespace spelling {

#if defined(__NVCC__) && __CUDACC_VER_MAJOR__ >= 11 && !defined(__USE_FAST_MATH__)
#define ON_BOTH_SIDES __host__ __device__
#endif
ON_BOTH_SIDES int architecture() {
#ifdef __CUDA_ARCH__
  return __CUDA_ARCH__;
#else
  return -1;
#endif
}

__global__ void compare(double* out, int hosts) { give(out, architecture() > 0, hosts); }
PROGRAM(spaced_launch) {
  const long blocks = 1;
  // clang-format off
  compare << < dim3{blocks}, 1 >> > (out, architecture());
  // clang-format on
}

KERNEL(special_registers, 3) {
  unsigned lane, lower;
  asm("mov.u32 %0, %laneid;" : "=r"(lane));
  asm volatile(
      "{.reg .u32 %mask;"  // Each spelling may follow a comment.
      "mov.u32 %mask, %%lanemask_lt; mov.u32 %0, %mask;}"
      : "=r"(lower));
  give(out + (2 * threadIdx.x), lane, lower);
}

template <int kValue>
__device__ int declared_first();
template <int kValue>
static __device__ int declared_first() {
  return kValue;
}
KERNEL(static_after_a_declaration, 1) { give(out, declared_first<4>()); }

template <int kWidth>
struct Tile {
  template <int kStep>
  __device__ int advance(int place) const {
    return place + (kStep * kWidth);
  }
  int rows;
};
template <int kWidth>
__device__ void call_without_the_keyword(double* out, int n) {
  const Tile<kWidth> tile{2};
  // clang-format off
  give(out, tile.advance<kWidth / 2>(n), (&tile)->advance<1>(n),
       tile.rows<n && n>(1), tile.rows<n>>(1));
  // clang-format on
}
KERNEL(member_templates, 1) { call_without_the_keyword<8>(out, n); }

template <class T, class U>
__device__ int sizes_of() {
  return sizeof(T) + (10 * sizeof(U));
}
struct Traits {
  using Narrow = char;
  using Wide = double;
};
template <class Given>
__device__ int types_without_the_keyword() {
  return sizes_of<Given::Narrow, Given::Wide>();
}
KERNEL(dependent_types, 1) { give(out, types_without_the_keyword<Traits>()); }

// Nothing but their running together keeps the leader from reading the sum too soon.
KERNEL(lanes_run_together_between_two_branches, 32) {
  __shared__ float sums[32];
  const int leader = __ffs(__match_any_sync(~0u, threadIdx.x / n)) - 1;
  for (int round = 0; round < n; ++round) {
    if (threadIdx.x == leader) sums[leader] = 0;
    atomicAdd(&sums[leader], threadIdx.x + round);
    if (threadIdx.x == leader) atomicAdd(out + leader, sums[leader]);
  }
}

KERNEL(unrolling_of_no_loop, 1) {
#pragma unroll
  int sum = 0;
#pragma unroll 2
  for (int i = 0; i < n; ++i) sum += i;
  give(out, sum);
}

}  // namespace spelling

namespace intrinsics {

KERNEL(across_a_warp, 32) {
  const int lane = threadIdx.x;
  out[lane] = __shfl_xor_sync(~0u, x * lane, 1) + __shfl_up_sync(~0u, 1L << lane, 2, 16);
  out[32 + lane] = __ballot_sync(~0u, lane % 3) + __all_sync(~0u, lane) + __any_sync(~0u, lane) +
                   __match_any_sync(~0u, lane / 4) + __syncthreads_count(lane < n);
}

KERNEL(signed_sum_of_a_warp, 32) {
#if __CUDA_ARCH__ >= 800
  out[threadIdx.x] = __reduce_add_sync(~0u, -n);
#endif
}

KERNEL(atomics, 1) {
  __shared__ unsigned word;
  __shared__ unsigned long long wide;
  __shared__ unsigned short narrow;
  word = wide = narrow = 1;
  atomicMax_block(&word, -n);
  atomicMin_system(&wide, -n);
  atomicCAS(&narrow, 1, n);
  give(out, atomicCAS(&word, -n, 5), word, wide, narrow);
}

__device__ float4 sums;
KERNEL(atomic_sum_of_vectors, 2) {
#if __CUDA_ARCH__ >= 900
  atomicAdd(&sums, make_float4(1, 2, n, 4));
#endif
  __syncthreads();
  give(out, sums.x, sums.z);
}

KERNEL(cache_hints, 1) {
  const double before = __ldcg(out + n - 3);
  __stcs(out, 5.0);
  give(out + 1, before, __ldcg(out + n - 3), __ldca(out));
}

}  // namespace intrinsics
