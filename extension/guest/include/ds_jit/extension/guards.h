// The guards that make a GPU the current one for a scope.
#pragma once

#include <ds_jit/extension/options.h>

namespace c10 {

// It does nothing for the CPU.
class OptionalDeviceGuard {
 public:
  OptionalDeviceGuard() = default;
  explicit OptionalDeviceGuard(std::optional<Device> device) {
    if (device) set_device(*device);
  }
  explicit OptionalDeviceGuard(int gpu) { set_index(gpu); }
  OptionalDeviceGuard(const OptionalDeviceGuard&) = delete;
  OptionalDeviceGuard& operator=(const OptionalDeviceGuard&) = delete;
  ~OptionalDeviceGuard();

  void set_device(Device device) {
    if (device.is_cuda()) set_index(device.index());
  }
  void reset_device(Device device) { set_device(device); }
  void set_index(int gpu);

 private:
  int original_ = -1;  // Until the device has been changed.
};

using DeviceGuard = OptionalDeviceGuard;

namespace cuda {
using CUDAGuard = OptionalDeviceGuard;
using OptionalCUDAGuard = OptionalDeviceGuard;
}  // namespace cuda

}  // namespace c10

namespace at::cuda {
using namespace c10::cuda;
}
