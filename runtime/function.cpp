#include "runtime/function.h"

#include <span>
#include <utility>

namespace ds_jit::runtime {

Function::Function(const cache::Entry& entry, Device device)
    : signature_(jit::parse_signature(entry.signature)) {
  if (device.is_cpu()) {
    cpu_module_ = cpu::link(entry.binary);
    entry_point_ = reinterpret_cast<cpu::EntryPoint>(cpu_module_->address_of(entry.symbol));
  } else {
    gpu_module_ = std::make_unique<cuda::Module>(device.index, entry.binary, entry.symbol);
  }
}

std::optional<detail::BoundsFault> Function::take_fault(void* stream) const {
  constexpr const char* kVariable = "ds_jit_bounds_fault";
  detail::BoundsFault fault{};
  if (cpu_module_) {
    std::swap(fault, *static_cast<detail::BoundsFault*>(cpu_module_->address_of(kVariable)));
  } else {
    gpu_module_->take_variable(kVariable, std::as_writable_bytes(std::span(&fault, 1)), stream);
  }
  return fault.happened != 0 ? std::optional(fault) : std::nullopt;
}

}  // namespace ds_jit::runtime
