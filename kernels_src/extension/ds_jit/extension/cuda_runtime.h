// CUDA's runtime. What concerns kernels and their variables is ds_jit's own, and the rest is
// forwarded to the runtime library that torch has loaded.
#pragma once

#include <ds_jit/extension/abi.h>
#include <ds_jit/extension/cuda_constants.h>
#include <ds_jit/extension/cuda_types.h>

#include <initializer_list>

namespace ds_jit::extension {

abi::Integer call_library(const char* library, const char* name,
                          std::initializer_list<abi::Integer> arguments);

template <class Status, class... Arguments>
Status forward_to(const char* library, const char* name, Arguments... arguments) {
  static_assert(sizeof...(arguments) <= abi::kMaxLibraryArguments);
  // NOLINTNEXTLINE(modernize-avoid-c-style-cast): the values are integers, enums and pointers.
  return (Status)call_library(library, name, {(abi::Integer)arguments...});
}

}  // namespace ds_jit::extension

#define DS_JIT_DETAIL_CUDART(name, parameters, ...)                                      \
  inline cudaError_t name parameters {                                                   \
    return ::ds_jit::extension::forward_to<cudaError_t>("cudart", #name, ##__VA_ARGS__); \
  }

// clang-format off
DS_JIT_DETAIL_CUDART(cudaGetLastError, ())
DS_JIT_DETAIL_CUDART(cudaPeekAtLastError, ())
DS_JIT_DETAIL_CUDART(cudaDeviceSynchronize, ())
DS_JIT_DETAIL_CUDART(cudaProfilerStart, ())
DS_JIT_DETAIL_CUDART(cudaProfilerStop, ())
DS_JIT_DETAIL_CUDART(cudaGetDevice, (int* gpu), gpu)
DS_JIT_DETAIL_CUDART(cudaSetDevice, (int gpu), gpu)
DS_JIT_DETAIL_CUDART(cudaGetDeviceCount, (int* count), count)
DS_JIT_DETAIL_CUDART(cudaDriverGetVersion, (int* version), version)
DS_JIT_DETAIL_CUDART(cudaRuntimeGetVersion, (int* version), version)
DS_JIT_DETAIL_CUDART(cudaDeviceGetAttribute, (int* value, cudaDeviceAttr which, int gpu),
                     value, which, gpu)
DS_JIT_DETAIL_CUDART(cudaMemGetInfo, (size_t* unused, size_t* total), unused, total)
DS_JIT_DETAIL_CUDART(cudaMalloc, (void* result, size_t bytes), result, bytes)
DS_JIT_DETAIL_CUDART(cudaMallocHost, (void* result, size_t bytes), result, bytes)
DS_JIT_DETAIL_CUDART(cudaMallocManaged, (void* result, size_t bytes, unsigned flags = 1),
                     result, bytes, flags)
DS_JIT_DETAIL_CUDART(cudaMallocAsync, (void* result, size_t bytes, cudaStream_t stream),
                     result, bytes, stream)
DS_JIT_DETAIL_CUDART(cudaHostAlloc, (void* result, size_t bytes, unsigned flags),
                     result, bytes, flags)
DS_JIT_DETAIL_CUDART(cudaFree, (void* memory), memory)
DS_JIT_DETAIL_CUDART(cudaFreeHost, (void* memory), memory)
DS_JIT_DETAIL_CUDART(cudaFreeAsync, (void* memory, cudaStream_t stream), memory, stream)
DS_JIT_DETAIL_CUDART(cudaMemset, (void* to, int byte, size_t bytes), to, byte, bytes)
DS_JIT_DETAIL_CUDART(cudaMemsetAsync, (void* to, int byte, size_t bytes, cudaStream_t stream = {}),
                     to, byte, bytes, stream)
DS_JIT_DETAIL_CUDART(cudaMemcpy, (void* to, const void* from, size_t bytes, cudaMemcpyKind kind),
                     to, from, bytes, kind)
DS_JIT_DETAIL_CUDART(cudaMemcpyAsync, (void* to, const void* from, size_t bytes,
                                       cudaMemcpyKind kind, cudaStream_t stream = {}),
                     to, from, bytes, kind, stream)
DS_JIT_DETAIL_CUDART(cudaMemcpy2DAsync, (void* to, size_t to_pitch, const void* from,
                                         size_t from_pitch, size_t width, size_t height,
                                         cudaMemcpyKind kind, cudaStream_t stream = {}),
                     to, to_pitch, from, from_pitch, width, height, kind, stream)
DS_JIT_DETAIL_CUDART(cudaStreamCreate, (cudaStream_t* stream), stream)
DS_JIT_DETAIL_CUDART(cudaStreamCreateWithFlags, (cudaStream_t* stream, unsigned flags),
                     stream, flags)
DS_JIT_DETAIL_CUDART(cudaStreamDestroy, (cudaStream_t stream), stream)
DS_JIT_DETAIL_CUDART(cudaStreamQuery, (cudaStream_t stream), stream)
DS_JIT_DETAIL_CUDART(cudaStreamSynchronize, (cudaStream_t stream), stream)
DS_JIT_DETAIL_CUDART(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t event,
                                           unsigned flags = 0), stream, event, flags)
DS_JIT_DETAIL_CUDART(cudaStreamIsCapturing, (cudaStream_t stream, cudaStreamCaptureStatus* status),
                     stream, status)
DS_JIT_DETAIL_CUDART(cudaEventCreate, (cudaEvent_t* event), event)
DS_JIT_DETAIL_CUDART(cudaEventCreateWithFlags, (cudaEvent_t* event, unsigned flags), event, flags)
DS_JIT_DETAIL_CUDART(cudaEventDestroy, (cudaEvent_t event), event)
DS_JIT_DETAIL_CUDART(cudaEventQuery, (cudaEvent_t event), event)
DS_JIT_DETAIL_CUDART(cudaEventSynchronize, (cudaEvent_t event), event)
DS_JIT_DETAIL_CUDART(cudaEventRecord, (cudaEvent_t event, cudaStream_t stream = {}), event, stream)
DS_JIT_DETAIL_CUDART(cudaEventElapsedTime, (float* ms, cudaEvent_t start, cudaEvent_t end),
                     ms, start, end)
// clang-format on

inline const char* cudaGetErrorString(cudaError_t error) {
  return ds_jit::extension::forward_to<const char*>("cudart", "cudaGetErrorString", error);
}
inline const char* cudaGetErrorName(cudaError_t error) {
  return ds_jit::extension::forward_to<const char*>("cudart", "cudaGetErrorName", error);
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int gpu);

// A kernel is compiled when one of these first needs it. They throw what goes wrong.
extern "C" {
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared = 0, void* stream = {});
cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t shared = 0, cudaStream_t stream = {});
}

namespace ds_jit::extension {

cudaError_t set_attribute(const void* kernel, cudaFuncAttribute which, int value);
cudaError_t get_attributes(const void* kernel, cudaFuncAttributes* attributes);
cudaError_t get_occupancy(const void* kernel, int block, size_t shared, int* blocks);
cudaError_t find_variable(const void* variable, void** address, size_t* bytes);
cudaError_t copy_variable(const void* variable, bool to_it, const void* other, size_t bytes,
                          size_t offset, cudaMemcpyKind kind, const cudaStream_t* stream);

// A source names a kernel by its function, or by a void*.
struct Kernel {
  template <class Function>
  Kernel(Function* kernel) : address(reinterpret_cast<const void*>(kernel)) {}
  const void* address;
};

// It names a variable by the variable, or by a `const void*` to it.
struct Variable {
  template <class Type>
  Variable(const Type& variable) : address(&variable) {}
  Variable(const void*&& variable) : address(variable) {}
  const void* address;
};

}  // namespace ds_jit::extension

template <class... Parameters>
cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void** arguments,
                             size_t shared = 0, cudaStream_t stream = {}) {
  return cudaLaunchKernel(reinterpret_cast<const void*>(kernel), grid, block, arguments, shared,
                          stream);
}
// ds_jit launches a kernel cooperatively whenever it synchronises its grid.
inline cudaError_t cudaLaunchCooperativeKernel(ds_jit::extension::Kernel kernel, dim3 grid,
                                               dim3 block, void** arguments, size_t shared = 0,
                                               cudaStream_t stream = {}) {
  return cudaLaunchKernel(kernel.address, grid, block, arguments, shared, stream);
}
inline cudaError_t cudaFuncSetAttribute(ds_jit::extension::Kernel kernel, cudaFuncAttribute which,
                                        int value) {
  return ds_jit::extension::set_attribute(kernel.address, which, value);
}
// Only a hint, which the driver is free to ignore.
inline cudaError_t cudaFuncSetCacheConfig(ds_jit::extension::Kernel /*kernel*/,
                                          cudaFuncCache /*preference*/) {
  return cudaSuccess;
}
inline cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes,
                                         ds_jit::extension::Kernel kernel) {
  return ds_jit::extension::get_attributes(kernel.address, attributes);
}
inline cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks,
                                                                 ds_jit::extension::Kernel kernel,
                                                                 int block, size_t shared) {
  return ds_jit::extension::get_occupancy(kernel.address, block, shared, blocks);
}

inline cudaError_t cudaGetSymbolAddress(void** address, ds_jit::extension::Variable variable) {
  size_t bytes = 0;
  return ds_jit::extension::find_variable(variable.address, address, &bytes);
}
inline cudaError_t cudaGetSymbolSize(size_t* bytes, ds_jit::extension::Variable variable) {
  void* address = nullptr;
  return ds_jit::extension::find_variable(variable.address, &address, bytes);
}
inline cudaError_t cudaMemcpyToSymbol(ds_jit::extension::Variable to, const void* from,
                                      size_t bytes, size_t offset = 0,
                                      cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  return ds_jit::extension::copy_variable(to.address, true, from, bytes, offset, kind, nullptr);
}
inline cudaError_t cudaMemcpyToSymbolAsync(ds_jit::extension::Variable to, const void* from,
                                           size_t bytes, size_t offset = 0,
                                           cudaMemcpyKind kind = cudaMemcpyHostToDevice,
                                           cudaStream_t stream = {}) {
  return ds_jit::extension::copy_variable(to.address, true, from, bytes, offset, kind, &stream);
}
inline cudaError_t cudaMemcpyFromSymbol(void* to, ds_jit::extension::Variable from, size_t bytes,
                                        size_t offset = 0,
                                        cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  return ds_jit::extension::copy_variable(from.address, false, to, bytes, offset, kind, nullptr);
}
inline cudaError_t cudaMemcpyFromSymbolAsync(void* to, ds_jit::extension::Variable from,
                                             size_t bytes, size_t offset = 0,
                                             cudaMemcpyKind kind = cudaMemcpyDeviceToHost,
                                             cudaStream_t stream = {}) {
  return ds_jit::extension::copy_variable(from.address, false, to, bytes, offset, kind, &stream);
}
