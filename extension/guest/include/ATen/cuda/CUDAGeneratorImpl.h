#pragma once

#include <ATen/Context.h>
#include <ATen/cuda/PhiloxCudaState.h>

namespace at {

struct CUDAGeneratorImpl : c10::GeneratorImpl {
  using GeneratorImpl::GeneratorImpl;
  static DeviceType device_type() { return kCUDA; }

  // Each reserves `increment` numbers for each thread of one kernel.
  PhiloxCudaState philox_cuda_state(uint64_t increment);
  std::pair<uint64_t, uint64_t> philox_engine_inputs(uint64_t increment);

  uint64_t philox_offset_per_thread() const { return get_offset(); }
  void set_philox_offset_per_thread(uint64_t offset) { set_offset(offset); }
};

namespace cuda::detail {
const Generator& getDefaultCUDAGenerator(DeviceIndex gpu = -1);
Generator createCUDAGenerator(DeviceIndex gpu = -1);
}  // namespace cuda::detail

}  // namespace at
