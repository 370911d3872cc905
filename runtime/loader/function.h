// Loads a compiled kernel onto one device, ready to run.
#pragma once

#include <ds_jit/detail/bounds_fault.h>

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "cache/entry.h"
#include "jit/properties.h"
#include "jit/signature.h"
#include "jit/variable_uses.h"
#include "runtime/cpu/linker.h"
#include "runtime/cuda/driver.h"
#include "runtime/loader/device.h"

namespace ds_jit::runtime {

class Function {
 public:
  // Throws CompileError if the binary is at fault, and Error if the machine is.
  Function(const cache::Entry& entry, Device device);

  [[nodiscard]] const jit::Signature& signature() const { return signature_; }
  [[nodiscard]] cuda::Module& on_gpu() const { return *gpu_module_; }

  [[nodiscard]] const jit::Properties& properties() const { return properties_; }

  // The host code of an extension has no entry point, and is left for the extension to link.
  [[nodiscard]] const std::string& unlinked_object() const { return unlinked_object_; }

  // Runs the indices [begin, end). A kernel with large frames gets a thread with room for them.
  void run_on_cpu(std::int64_t begin, std::int64_t end, void** arguments) const;

  // For a debug kernel: waits for its launches on the stream, and returns the first out-of-bounds
  // access, if there was one.
  [[nodiscard]] std::optional<detail::BoundsFault> take_fault(void* stream) const;

  // Where a global variable that may be written is, on the function's device. Empty if there is
  // none.
  [[nodiscard]] std::span<std::byte> variable(const std::string& symbol) const;

  // The __device__ variables. On the CPU it is not known which are used or written, so all count.
  [[nodiscard]] const jit::VariableUses& variable_uses() const { return properties_.variables; }

 private:
  jit::Signature signature_;
  jit::Properties properties_;
  std::string unlinked_object_;
  std::unique_ptr<cpu::Module> cpu_module_;
  std::map<std::string, size_t, std::less<>> cpu_variable_sizes_;
  cpu::EntryPoint entry_point_ = nullptr;
  size_t own_stack_bytes_ = 0;  // 0 if the calling thread's stack will do.
  std::unique_ptr<cuda::Module> gpu_module_;
};

}  // namespace ds_jit::runtime
