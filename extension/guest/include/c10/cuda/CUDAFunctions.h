// torch's forms of some functions of CUDA's runtime.
#pragma once

#include <c10/cuda/CUDAException.h>
#include <ds_jit/extension/torch/gpus.h>

namespace c10::cuda {

inline cudaError_t GetDeviceCount(int* count) { return cudaGetDeviceCount(count); }
inline cudaError_t GetDevice(DeviceIndex* gpu) { return *gpu = current_device(), cudaSuccess; }
inline cudaError_t SetDevice(DeviceIndex gpu, bool force = false) {
  return set_device(gpu, force), cudaSuccess;
}
inline cudaError_t MaybeSetDevice(DeviceIndex gpu) { return MaybeExchangeDevice(gpu), cudaSuccess; }
bool hasPrimaryContext(DeviceIndex gpu);

inline void stream_synchronize(cudaStream_t stream) {
  C10_CUDA_CHECK(cudaStreamSynchronize(stream));
}

inline void memcpy_and_sync(void* to, const void* from, int64_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  C10_CUDA_CHECK(cudaMemcpyAsync(to, from, bytes, kind, stream));
  stream_synchronize(stream);
}

}  // namespace c10::cuda
