// A .cu file as projects write them, with host and device code mixed in every way.

#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <cooperative_groups.h>
#include <cuda_fp16.h>
#include <mma.h>
#include <torch/extension.h>

#include <THC/THCAtomics.cuh>
#include <unordered_map>

#include "shared/checks.h"

namespace cg = cooperative_groups;
using namespace nvcuda;
using Fragment = wmma::fragment<wmma::accumulator, 16, 16, 16, float>;

#define THREADS 128
constexpr int kTaps = 4;
__constant__ float taps[kTaps];
static __device__ unsigned long long calls = 0;

static std::unordered_map<std::string, int> launches;  // Only the host can have this.

namespace tools {

enum Activation { kIdentity, kRelu };

struct Affine {
  Affine(const torch::Tensor& x, double shift) : scale(x.size(0)), shift(shift) {}
  __device__ float operator()(float value) const { return __fmaf_rn(value, scale, shift); }
  std::string describe() const { return std::to_string(scale); }

  float scale;
  long shift;
};

template <class T>
struct Widened {
  using type = float;
};
template <>
struct Widened<double> {
  using type = double;
};

__host__ __device__ inline int64_t blocks_for(int64_t count) {
  return (count + THREADS - 1) / THREADS;
}

template <class T, typename std::enable_if<sizeof(T) <= 8, int>::type = 0>
__device__ __forceinline__ T warp_sum(cg::thread_block_tile<32> warp, T value) {
#pragma unroll
  for (int step = 16; step > 0; step >>= 1) value += warp.shfl_down(value, step);
  return value;
}

}  // namespace tools

namespace {

template <class scalar_t, tools::Activation Which>
__global__ void __launch_bounds__(THREADS)
    activate(const torch::PackedTensorAccessor32<scalar_t, 1, torch::RestrictPtrTraits> x,
             scalar_t* __restrict__ y, const tools::Affine affine) {
  const int64_t i = blockIdx.x * int64_t{THREADS} + threadIdx.x;
  if (i >= x.size(0)) return;
  const typename tools::Widened<scalar_t>::type value = affine(x[i]);
  y[i] = Which == tools::kRelu ? std::max<float>(value, 0) : value;
  if (std::isnan(value)) y[i] = std::numeric_limits<scalar_t>::infinity();
}

}  // namespace

template <class T>
__global__ void sum_into(const T* x, T* total, int64_t count) {
  const int64_t i = blockIdx.x * int64_t{THREADS} + threadIdx.x;
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const float sum = tools::warp_sum(warp, i < count ? static_cast<float>(x[i]) : 0.F);
  if (warp.thread_rank() == 0) gpuAtomicAdd(total, sum);
}

#define DEFINE_FILL(Type, value) \
  __global__ void fill(Type* y) { y[threadIdx.x] = value; }
DEFINE_FILL(half, __float2half(2.F))
DEFINE_FILL(long, 1L << 40)

extern "C" __global__ void filter(float* y) {
  extern __shared__ float staged[];
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
  Fragment unused;
  wmma::fill_fragment(unused, 0);
  if (threadIdx.x < kTaps) {
#else
  if (false) {
#endif
    y[threadIdx.x] *= staged[threadIdx.x] = taps[threadIdx.x];
  }
  if (threadIdx.x == 0) atomicAdd(&calls, 1);
}

static __global__ void read_calls(int64_t* y) { *y = static_cast<int64_t>(calls); }

// On CPU tensors these only reach the driver, which a test may replace.
cudaStream_t stream_for(const torch::Tensor& x) {
  return x.is_cuda() ? at::cuda::getCurrentCUDAStream().stream() : nullptr;
}

torch::Tensor activated(const torch::Tensor& x, double shift) {
  const at::cuda::OptionalCUDAGuard guard(x.is_cuda() ? device_of(x) : c10::nullopt);
  torch::Tensor y = torch::empty({x.size(0)}, x.options());
  const tools::Affine affine(x, shift);
  ++launches[affine.describe()];
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(
      x.scalar_type(), "activated", ([&] {
        activate<scalar_t, tools::kRelu>
            <<<tools::blocks_for(x.numel()), THREADS, 0, stream_for(x)>>>(
                x.packed_accessor32<scalar_t, 1, torch::RestrictPtrTraits>(),
                y.data_ptr<scalar_t>(), affine);
      }));
  return y;
}

torch::Tensor summed(const torch::Tensor& x) {
  CHECK_CONTIGUOUS(x);
  torch::Tensor total = torch::zeros({}, x.options());
  void* kernel = x.dtype() == at::kFloat ? reinterpret_cast<void*>(sum_into<float>)
                                         : reinterpret_cast<void*>(sum_into<at::BFloat16>);
  void* from = x.data_ptr();
  void* to = total.data_ptr();
  int64_t count = x.numel();
  void* arguments[] = {&from, &to, &count};
  AT_CUDA_CHECK(
      cudaLaunchKernel(kernel, tools::blocks_for(count), THREADS, arguments, 0, stream_for(x)));
  return total;
}

void filled(const torch::Tensor& y, int threads) {
  if (y.scalar_type() == at::kHalf) {
    fill<<<1, threads, 0, stream_for(y)>>>(reinterpret_cast<half*>(y.data_ptr()));
  } else {
    fill<<<dim3(1, 1), dim3(threads), 0, stream_for(y)>>>(y.data_ptr<int64_t>());
  }
}

torch::Tensor filtered(const torch::Tensor& y, const std::optional<torch::Tensor>& weights) {
  constexpr int kSharedBytes = 60 << 10;
  if (weights) {
    C10_CUDA_CHECK(cudaMemcpyToSymbolAsync(taps, weights->data_ptr(), sizeof(taps), 0,
                                           cudaMemcpyDeviceToDevice, stream_for(y)));
  }
  cudaFuncSetAttribute(filter, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes);
  filter<<<1, 32, kSharedBytes, stream_for(y)>>>(y.data_ptr<float>());
  torch::Tensor count = torch::empty({}, y.options().dtype(at::kLong));
  read_calls<<<1, 1, 0, stream_for(y)>>>(count.data_ptr<int64_t>());
  return count;
}

torch::Tensor product(const torch::Tensor& a, const torch::Tensor& b) {
  torch::Tensor c = torch::empty({a.size(0), b.size(1)}, a.options());
  const float one = 1;
  const float zero = 0;
  const cublasStatus_t status = cublasGemmEx(
      at::cuda::getCurrentCUDABlasHandle(), CUBLAS_OP_N, CUBLAS_OP_N, b.size(1), a.size(0),
      a.size(1), &one, b.data_ptr(), CUDA_R_16F, b.size(1), a.data_ptr(), CUDA_R_16F, a.size(1),
      &zero, c.data_ptr(), CUDA_R_16F, b.size(1), CUDA_R_32F, CUBLAS_GEMM_DEFAULT);
  TORCH_CHECK(status == CUBLAS_STATUS_SUCCESS, "cuBLAS gave ", status);
  return c;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("activated", &activated);
  m.def("summed", &summed);
  m.def("filled", &filled);
  m.def("filtered", &filtered);
  m.def("product", &product);
  m.def("place_under_guard", [](int gpu) {
    const at::cuda::CUDAGuard guard(gpu);
    const cudaStream_t stream = at::cuda::getCurrentCUDAStream();
    return std::pair<int, uintptr_t>(c10::cuda::current_device(),
                                     reinterpret_cast<uintptr_t>(stream));
  });
  m.def("multiprocessors",
        [] { return at::cuda::getCurrentDeviceProperties()->multiProcessorCount; });
}
