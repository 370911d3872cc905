// What c10/cuda/CUDAStream.h leaves to libtorch.
#pragma once

#include <c10/cuda/CUDAStream.h>

namespace c10::cuda {

inline cudaStream_t CUDAStream::stream() const { return reinterpret_cast<cudaStream_t>(id()); }

inline bool CUDAStream::query() const {
  const DeviceGuard guard(device());
  const cudaError_t status = cudaStreamQuery(stream());
  if (status == cudaErrorNotReady) {
    C10_CUDA_CLEAR_ERROR();
    return false;
  }
  C10_CUDA_CHECK(status);
  return true;
}

inline void CUDAStream::synchronize() const {
  const DeviceGuard guard(device());
  stream_synchronize(stream());
}

inline CUDAStream getCurrentCUDAStream(DeviceIndex gpu) {
  return CUDAStream(ds_jit::extension::GpuGuardImpl().getStream({kCUDA, gpu}));
}

inline CUDAStream getDefaultCUDAStream(DeviceIndex gpu) {
  return CUDAStream(ds_jit::extension::GpuGuardImpl().getDefaultStream({kCUDA, gpu}));
}

inline CUDAStream getStreamFromPool(const int priority, DeviceIndex gpu) {
  return CUDAStream(ds_jit::extension::GpuGuardImpl().getNewStream({kCUDA, gpu}, priority));
}

inline CUDAStream getStreamFromPool(const bool is_urgent, DeviceIndex gpu) {
  return getStreamFromPool(is_urgent ? 1 - max_compile_time_stream_priorities : 0, gpu);
}

inline CUDAStream getStreamFromExternal(cudaStream_t stream, DeviceIndex gpu) {
  return CUDAStream::unpack3(reinterpret_cast<StreamId>(stream), gpu, kCUDA);
}

inline void setCurrentCUDAStream(CUDAStream stream) {
  ds_jit::extension::GpuGuardImpl().exchangeStream(stream);
}

inline std::ostream& operator<<(std::ostream& out, const CUDAStream& stream) {
  return out << stream.unwrap();
}

}  // namespace c10::cuda
