// What an at::Generator points to: a reference to a torch.Generator.
#pragma once

#include <c10/core/TensorImpl.h>

#include <mutex>

namespace c10 {

struct GeneratorImpl : intrusive_ptr_target {
  // Makes the class for the generator's device.
  static intrusive_ptr<GeneratorImpl> of(ds_jit::extension::Held generator, Device device);

  GeneratorImpl(ds_jit::extension::Held generator, Device device)
      : generator_(std::move(generator)), device_(device) {}

  void set_current_seed(uint64_t seed);
  uint64_t current_seed() const;
  uint64_t seed();
  void set_offset(uint64_t offset);
  uint64_t get_offset() const;
  intrusive_ptr<GeneratorImpl> clone() const;
  Device device() const { return device_; }
  PyObject* pyobj() const noexcept { return generator_.get(); }
  DispatchKeySet key_set() const {
    return DispatchKeySet(TensorOptions(device_).computeDispatchKey());
  }

  // Sources lock it. Each call above is atomic by itself, so threads need not share it.
  std::mutex mutex_;

 private:
  ds_jit::extension::Held generator_;
  Device device_;
};

}  // namespace c10
