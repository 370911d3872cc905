// What the CUDA headers of ATen and c10 give: torch's streams, its cuBLAS handle and its checks.
#pragma once

#include <ds_jit/extension/aten.h>
#include <ds_jit/extension/tensor_info.h>

#include <map>
#include <mutex>

// The support library is built without CUDA's headers.
#if __has_include(<cuda_runtime.h>)
#include <cuda_runtime.h>
#define DS_JIT_DETAIL_HAS_CUDA
#endif
#if __has_include(<cublas_v2.h>)
#include <cublas_v2.h>
#endif

typedef struct CUstream_st* cudaStream_t;
typedef struct cublasContext* cublasHandle_t;

namespace c10::cuda {

DeviceIndex current_device();
DeviceIndex device_count();
void set_device(DeviceIndex gpu);

#ifdef DS_JIT_DETAIL_HAS_CUDA
inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  AT_ERROR("CUDA error: ", cudaGetErrorString(status));
}
inline void device_synchronize() { check(cudaDeviceSynchronize()); }
#endif

class CUDAStream {
 public:
  CUDAStream(cudaStream_t stream, DeviceIndex gpu) : stream_(stream), gpu_(gpu) {}

  operator cudaStream_t() const { return stream_; }
  cudaStream_t stream() const { return stream_; }
  DeviceIndex device_index() const { return gpu_; }
  Device device() const { return {kCUDA, gpu_}; }
#ifdef DS_JIT_DETAIL_HAS_CUDA
  bool query() const { return cudaStreamQuery(stream_) == cudaSuccess; }
  void synchronize() const { check(cudaStreamSynchronize(stream_)); }
#endif

 private:
  cudaStream_t stream_;
  DeviceIndex gpu_;
};

CUDAStream getCurrentCUDAStream(DeviceIndex gpu = -1);
CUDAStream getDefaultCUDAStream(DeviceIndex gpu = -1);
CUDAStream getStreamFromPool(bool high_priority = false, DeviceIndex gpu = -1);
inline CUDAStream getStreamFromExternal(cudaStream_t stream, DeviceIndex gpu) {
  return {stream, gpu};
}
void setCurrentCUDAStream(CUDAStream stream);

class CUDAStreamGuard {
 public:
  explicit CUDAStreamGuard(CUDAStream stream);
  CUDAStreamGuard(const CUDAStreamGuard&) = delete;
  CUDAStreamGuard& operator=(const CUDAStreamGuard&) = delete;
  ~CUDAStreamGuard();

 private:
  CUDAGuard device_;
  ds_jit::extension::object original_;
};

}  // namespace c10::cuda

namespace at::cuda {

inline bool is_available() { return device_count() > 0; }
inline int64_t getNumGPUs() { return device_count(); }
#ifdef DS_JIT_DETAIL_HAS_CUDA
inline cudaDeviceProp* getDeviceProperties(int64_t gpu) {
  static std::mutex mutex;
  static std::map<int64_t, cudaDeviceProp> known;
  if (const std::scoped_lock lock(mutex); known.count(gpu) > 0) return &known[gpu];
  cudaDeviceProp properties;  // Outside the lock, since it may wait for the GIL.
  check(cudaGetDeviceProperties(&properties, static_cast<int>(gpu)));
  const std::scoped_lock lock(mutex);
  return &known.try_emplace(gpu, properties).first->second;
}
inline cudaDeviceProp* getCurrentDeviceProperties() {
  return getDeviceProperties(current_device());
}
inline int warp_size() { return getCurrentDeviceProperties()->warpSize; }
#endif
cublasHandle_t getCurrentCUDABlasHandle();

namespace detail {

using at::canUse32BitIndexMath;

// A tensor of no dimensions is given one.
template <class Element, class Index>
TensorInfo<Element, Index> getTensorInfo(const Tensor& tensor) {
  TensorInfo<Element, Index> info{tensor.data_ptr<Element>(), {1}, {1}, 1};
  for (int axis = 0; axis < tensor.dim(); info.dims = ++axis) {
    info.sizes[axis] = tensor.size(axis);
    info.strides[axis] = tensor.stride(axis);
  }
  return info;
}

}  // namespace detail

}  // namespace at::cuda

#define C10_CUDA_CHECK(...) ::c10::cuda::check(__VA_ARGS__)
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
#define AT_CUDA_CHECK(...) C10_CUDA_CHECK(__VA_ARGS__)
#define THCudaCheck(...) C10_CUDA_CHECK(__VA_ARGS__)
#define TORCH_CUDABLAS_CHECK(...)                                                         \
  do {                                                                                    \
    const cublasStatus_t ds_jit_status = __VA_ARGS__;                                     \
    TORCH_CHECK(ds_jit_status == 0, "CUDA error: ", cublasGetStatusString(ds_jit_status)) \
  } while (false)
