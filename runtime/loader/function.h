// Loads a compiled kernel onto one device, ready to run.
#pragma once

#include <ds_jit/detail/bounds_fault.h>

#include <memory>
#include <optional>
#include <string>

#include "cache/entry.h"
#include "jit/properties.h"
#include "jit/signature.h"
#include "runtime/cpu/linker.h"
#include "runtime/cuda/driver.h"
#include "runtime/loader/device.h"
#include "runtime/loader/storage.h"

namespace ds_jit::runtime {

class Function {
 public:
  // Throws CompileError if the binary is at fault, and Error if the machine is. With a `storage`,
  // the kernel shares its variables with the others there.
  Function(const cache::Entry& entry, Device device, std::shared_ptr<Storage> storage = nullptr);

  [[nodiscard]] const jit::Signature& signature() const { return signature_; }
  [[nodiscard]] cuda::Module& on_gpu() const { return *gpu_module_; }

  [[nodiscard]] const jit::Properties& properties() const { return properties_; }

  // Runs the indices [begin, end). A kernel with large frames gets a thread with room for them.
  void run_on_cpu(std::int64_t begin, std::int64_t end, void** arguments) const;

  // For a debug kernel: waits for its launches on the stream, and returns the first out-of-bounds
  // access, if there was one.
  [[nodiscard]] std::optional<detail::BoundsFault> take_fault(void* stream) const;

  [[nodiscard]] bool has_variables() const { return has_variables_; }

  // The size of a variable that the source defines and this kernel's binary never uses.
  [[nodiscard]] std::optional<size_t> size_of_idle_variable(const std::string& name) const;

  // For the CPU: whether it has any that are not __constant__.
  [[nodiscard]] bool may_write_variables() const { return may_write_variables_; }

 private:
  void link_on_cpu(const cache::Entry& entry);
  void load_on_gpu(const cache::Entry& entry, int gpu);

  std::shared_ptr<Storage> storage_;  // Only if the kernel has variables.
  bool has_variables_ = false;
  bool may_write_variables_ = false;
  jit::Signature signature_;
  jit::Properties properties_;
  std::shared_ptr<const cpu::Module> cpu_module_;
  cpu::EntryPoint entry_point_ = nullptr;
  size_t stack_bytes_ = 0;  // 0 if any thread's stack will do.
  std::shared_ptr<cuda::Module> gpu_module_;
};

}  // namespace ds_jit::runtime
