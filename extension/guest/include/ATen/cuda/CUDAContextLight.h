// The GPUs' properties, and torch's handle of cuBLAS.
#pragma once

#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>

#include <atomic>

// torch's header includes these, and sources rely on that.
#if __has_include(<cublas_v2.h>)
#include <cublasLt.h>
#include <cublas_v2.h>
#endif
#if __has_include(<cusparse.h>)
#include <cusparse.h>
#endif

struct cublasContext;
struct cublasLtContext;

namespace at::cuda {

inline int64_t getNumGPUs() { return device_count(); }
inline bool is_available() { return device_count() > 0; }

inline cudaDeviceProp* getDeviceProperties(DeviceIndex gpu) {
  static std::atomic<cudaDeviceProp*> known[C10_COMPILE_TIME_MAX_GPUS];
  if (gpu == -1) gpu = current_device();
  TORCH_CHECK(gpu >= 0 && gpu < C10_COMPILE_TIME_MAX_GPUS, "there is no GPU ", int{gpu})
  if (known[gpu] == nullptr) {
    auto properties = std::make_unique<cudaDeviceProp>();
    C10_CUDA_CHECK(cudaGetDeviceProperties(properties.get(), gpu));
    known[gpu] = properties.release();
  }
  return known[gpu];
}
inline cudaDeviceProp* getCurrentDeviceProperties() { return getDeviceProperties(-1); }
inline int warp_size() { return getCurrentDeviceProperties()->warpSize; }

inline bool canDeviceAccessPeer(DeviceIndex gpu, DeviceIndex peer) {
  int can = 0;
  C10_CUDA_CHECK(cudaDeviceCanAccessPeer(&can, gpu == -1 ? current_device() : gpu, peer));
  return can != 0;
}

inline Allocator* getCUDADeviceAllocator() { return ds_jit::extension::gpu_allocator(); }

inline cublasContext* getCurrentCUDABlasHandle() {
  return static_cast<cublasContext*>(ds_jit::extension::current_blas_handle());
}

// cuBLAS's handle serves as one of cuBLASLt.
inline cublasLtContext* getCurrentCUDABlasLtHandle() {
  return static_cast<cublasLtContext*>(ds_jit::extension::current_blas_handle());
}

}  // namespace at::cuda
