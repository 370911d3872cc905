// torch's current GPU and streams, for code that has none of CUDA's headers.
#pragma once

#include <c10/core/Allocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

namespace c10::cuda {

using c10::CaptureId_t;
using c10::MempoolId_t;

DeviceIndex device_count() noexcept;
DeviceIndex current_device();
void set_device(DeviceIndex gpu, bool force = false);
DeviceIndex ExchangeDevice(DeviceIndex gpu);
DeviceIndex MaybeExchangeDevice(DeviceIndex gpu);  // It makes no context on that GPU.
void device_synchronize();

}  // namespace c10::cuda

// A Stream's id is its cudaStream_t. An index of -1 is the current GPU.
namespace ds_jit::extension {

struct GpuGuardImpl : c10::impl::DeviceGuardImplInterface {
  static constexpr c10::DeviceType static_type = c10::kCUDA;

  constexpr GpuGuardImpl() = default;
  explicit GpuGuardImpl(c10::DeviceType type){TORCH_CHECK(type == c10::kCUDA, "not a GPU: ", type)}

  c10::DeviceType type() const override {
    return c10::kCUDA;
  }
  c10::DeviceIndex deviceCount() const noexcept override { return c10::cuda::device_count(); }
  c10::Device getDevice() const override { return {c10::kCUDA, c10::cuda::current_device()}; }
  c10::Device exchangeDevice(c10::Device device) const override;
  void setDevice(c10::Device device) const override;
  void uncheckedSetDevice(c10::Device device) const noexcept override;

  c10::Stream getStream(c10::Device device) const override;
  c10::Stream getDefaultStream(c10::Device device) const override;
  c10::Stream getNewStream(c10::Device device, int priority) const override;
  c10::Stream exchangeStream(c10::Stream stream) const override;
};

// For the current stream, from torch's caching allocator.
c10::Allocator* gpu_allocator();
void* allocate_on_gpu(size_t bytes, c10::Stream stream);
void record_stream(const c10::DataPtr& memory, c10::Stream stream);
void empty_gpu_cache();

void* current_blas_handle();

}  // namespace ds_jit::extension
