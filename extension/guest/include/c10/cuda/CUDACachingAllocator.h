// Memory from torch's caching allocator.
#pragma once

#include <c10/cuda/CUDAGraphsC10Utils.h>
#include <c10/cuda/CUDAStream.h>

namespace c10::cuda::CUDACachingAllocator {

inline Allocator* get() { return ds_jit::extension::gpu_allocator(); }
inline void* raw_alloc(size_t bytes) { return get()->raw_allocate(bytes); }
inline void raw_delete(void* memory) { get()->raw_deallocate(memory); }
inline void emptyCache() { ds_jit::extension::empty_gpu_cache(); }

inline void* raw_alloc_with_stream(size_t bytes, cudaStream_t stream) {
  return ds_jit::extension::allocate_on_gpu(bytes, getStreamFromExternal(stream, current_device()));
}

inline void recordStream(const DataPtr& memory, CUDAStream stream) {
  ds_jit::extension::record_stream(memory, stream);
}

}  // namespace c10::cuda::CUDACachingAllocator
