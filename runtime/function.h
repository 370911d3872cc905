#pragma once

#include <ds_jit/detail/bounds_fault.h>

#include <memory>
#include <optional>

#include "cache/entry.h"
#include "jit/signature.h"
#include "runtime/cpu_linker.h"
#include "runtime/cuda_driver.h"
#include "runtime/tensor.h"

namespace ds_jit::runtime {

// A kernel that is ready to run on one device.
class Function {
 public:
  // Throws Error if the binary does not load.
  Function(const cache::Entry& entry, Device device);

  [[nodiscard]] const jit::Signature& signature() const { return signature_; }
  [[nodiscard]] cpu::EntryPoint on_cpu() const { return entry_point_; }
  [[nodiscard]] cuda::Module& on_gpu() const { return *gpu_module_; }

  // For a debug kernel: waits for its launches on the stream, and says if one left a span.
  [[nodiscard]] std::optional<detail::BoundsFault> take_fault(void* stream) const;

 private:
  jit::Signature signature_;
  std::unique_ptr<cpu::Module> cpu_module_;
  cpu::EntryPoint entry_point_ = nullptr;
  std::unique_ptr<cuda::Module> gpu_module_;
};

}  // namespace ds_jit::runtime
