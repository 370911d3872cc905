// NVIDIA's header libraries, each of which has code of its own for Clang.

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>

#include <cub/block/block_scan.cuh>
#include <cuda/atomic>

#include "programs.h"

#if __has_include(<curand_kernel.h>)
#include <curand_kernel.h>

KERNEL(random_numbers, 4) {
  curandStatePhilox4_32_10_t state;
  curand_init(n, threadIdx.x, 0, &state);
  out[threadIdx.x] = curand_uniform(&state);
}
#endif

KERNEL(narrow_floats, 1) {
  const __half2 pair = __floats2half2_rn(x, n);
  give(out, __high2float(__hfma2(pair, pair, pair)), __bfloat162float(__float2bfloat16(x)));
}

KERNEL(groups, 64) {
  namespace cg = cooperative_groups;
  const auto tile = cg::tiled_partition<16>(cg::this_thread_block());
  out[threadIdx.x] = cg::reduce(tile, -n * static_cast<int>(threadIdx.x), cg::plus<int>());
}

KERNEL(scan_of_a_block, 64) {
  int sum = 0;
  cub::BlockScan<int, 64>().ExclusiveSum(n + threadIdx.x, sum);
  cuda::atomic_ref<double, cuda::thread_scope_device>(out[threadIdx.x / 2]) += sum;
}

KERNEL(tensor_cores, 32) {
  using namespace nvcuda::wmma;
  __shared__ __align__(32) __half factors[256];
  __shared__ __align__(32) float products[256];
  for (int i = threadIdx.x; i < 256; i += 32) factors[i] = __int2half_rn(i % 5);
  __syncwarp();
  fragment<matrix_a, 16, 16, 16, __half, row_major> left;
  fragment<matrix_b, 16, 16, 16, __half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, n);
  load_matrix_sync(left, factors, 16);
  load_matrix_sync(right, factors, 16);
  mma_sync(sum, left, right, sum);
  store_matrix_sync(products, sum, 16, mem_row_major);
  __syncwarp();
  out[threadIdx.x] = products[7 * threadIdx.x];
}

__global__ void fetch(double* out, cudaTextureObject_t texture) {
  *out = tex1Dfetch<float>(texture, 2);
}

PROGRAM(thrust_and_a_texture) {
  const std::vector<float> values{2, 3, 5, 7};
  thrust::device_vector<float> on_gpu = values;
  give_from_host(out, thrust::reduce(on_gpu.begin(), on_gpu.end()));

  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {on_gpu.data().get(), cudaCreateChannelDesc<float>(), 4 * sizeof(float)};
  const cudaTextureDesc sampling{};
  cudaTextureObject_t texture = 0;
  cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
  fetch<<<1, 1>>>(out + 1, texture);
  cudaDeviceSynchronize();
  cudaDestroyTextureObject(texture);
}
