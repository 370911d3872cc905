// torch's guards, streams and handles for CUDA.

#include <ds_jit/extension/aten_cuda.h>
#include <ds_jit/extension/casters.h>
#include <ds_jit/extension/cuda_support.h>

namespace c10 {

void OptionalDeviceGuard::set_index(int gpu) {
  if (gpu < 0) return;
  const int current = cuda::current_device();
  if (gpu == current) return;
  cuda::set_device(static_cast<DeviceIndex>(gpu));
  if (original_ < 0) original_ = current;
}

OptionalDeviceGuard::~OptionalDeviceGuard() try {
  if (original_ >= 0) ds_jit::extension::set_current_gpu(original_);
} catch (const Error&) {
  return;  // A destructor must not throw.
}

namespace cuda {

using ds_jit::extension::call_helper;

namespace {

DeviceIndex or_current(DeviceIndex gpu) { return gpu < 0 ? current_device() : gpu; }

// Returns torch's stream that was current.
ds_jit::extension::object exchange_stream(CUDAStream stream) {
  return call_helper("exchange_stream",
                     {reinterpret_cast<intptr_t>(stream.stream()), stream.device_index()});
}

}  // namespace

DeviceIndex current_device() { return static_cast<DeviceIndex>(ds_jit::extension::current_gpu()); }

DeviceIndex device_count() { return call_helper("gpu_count").cast<DeviceIndex>(); }
void set_device(DeviceIndex gpu) { ds_jit::extension::set_current_gpu(gpu); }

CUDAStream getCurrentCUDAStream(DeviceIndex gpu) {
  gpu = or_current(gpu);
  void* stream = nullptr;
  ds_jit::extension::object::steal(ds_jit::abi::ds_jit_current_stream(gpu, &stream));
  return {static_cast<cudaStream_t>(stream), gpu};
}

CUDAStream getDefaultCUDAStream(DeviceIndex gpu) { return {nullptr, or_current(gpu)}; }

CUDAStream getStreamFromPool(bool high_priority, DeviceIndex gpu) {
  gpu = or_current(gpu);
  const auto stream = call_helper("stream_from_pool", {high_priority, gpu}).cast<intptr_t>();
  return {reinterpret_cast<cudaStream_t>(stream), gpu};
}

void setCurrentCUDAStream(CUDAStream stream) {
  const CUDAGuard keep_device(stream.device());
  exchange_stream(stream);
}

CUDAStreamGuard::CUDAStreamGuard(CUDAStream stream)
    : device_(stream.device()), original_(exchange_stream(stream)) {}

CUDAStreamGuard::~CUDAStreamGuard() try {
  call_helper("set_stream", {original_});
} catch (const Error&) {
  return;  // A destructor must not throw.
}

}  // namespace cuda
}  // namespace c10

cublasHandle_t at::cuda::getCurrentCUDABlasHandle() {
  return reinterpret_cast<cublasHandle_t>(
      ds_jit::extension::call_helper("current_blas_handle").cast<intptr_t>());
}
