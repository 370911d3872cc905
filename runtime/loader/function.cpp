#include "runtime/loader/function.h"

#include <algorithm>
#include <span>
#include <system_error>
#include <utility>

#include "jit/symbol_names.h"
#include "platform/threads.h"

namespace ds_jit::runtime {
namespace {

// A thread of Python's or torch's may have as little as a megabyte of stack, and part of it is
// used.
size_t stack_to_ask_for(const jit::StackUse& use) {
  constexpr size_t kFitsAnyThread = 64 << 10;
  constexpr size_t kForLibraries = 256 << 10;
  constexpr size_t kForRecursion = 8 << 20;
  constexpr size_t kForDynamicArrays = 256 << 20;
  if (use.bytes <= kFitsAnyThread && !use.dynamic) return 0;
  if (use.dynamic) return use.bytes + kForDynamicArrays;
  return use.bytes + (use.may_recurse ? kForRecursion : kForLibraries);
}

}  // namespace

Function::Function(const cache::Entry& entry, Device device, std::shared_ptr<Storage> storage)
    : storage_(std::move(storage)),
      signature_(jit::parse_signature(entry.signature)),
      properties_(jit::Properties::parse(entry.signature)) {
  if (device.is_cpu()) {
    link_on_cpu(entry);
  } else {
    load_on_gpu(entry, device.index);
  }
}

void Function::link_on_cpu(const cache::Entry& entry) {
  using cpu::Definition;
  const jit::ElfObject object(entry.binary);
  stack_bytes_ = stack_to_ask_for(object.stack_use());
  const std::vector<Definition> definitions = cpu::definitions_in(object);
  const auto has = [&](Definition::Kind kind) {
    return std::ranges::count(definitions, kind, &Definition::kind) > 0;
  };
  may_write_variables_ = has(Definition::Kind::kVariable);
  has_variables_ = may_write_variables_ || has(Definition::Kind::kConstant);
  if (!has_variables_) storage_.reset();
  cpu_module_ = storage_ ? storage_->link(entry, object, definitions) : cpu::link(object);
  entry_point_ = reinterpret_cast<cpu::EntryPoint>(cpu_module_->address_of(entry.symbol));
}

void Function::load_on_gpu(const cache::Entry& entry, int gpu) {
  has_variables_ = !properties_.variables.empty() || !properties_.constants.empty();
  if (!has_variables_) storage_.reset();
  gpu_module_ = storage_ ? storage_->load(entry, properties_, gpu)
                         : std::make_shared<cuda::Module>(
                               std::make_shared<const cuda::Image>(gpu, entry.binary), entry.symbol,
                               properties_.synchronises_grid);
}

void Function::run_on_cpu(std::int64_t begin, std::int64_t end, void** arguments) const {
  // A new thread may be put on a core that is busy with another share of the launch.
  if (stack_bytes_ == 0 || stack_bytes_ <= platform::stack_left()) {
    return entry_point_(begin, end, arguments);
  }
  try {
    platform::run_with_stack(stack_bytes_, [&] { entry_point_(begin, end, arguments); });
  } catch (const std::system_error& error) {
    fail<Error>(
        "cannot start a thread with the {} MiB of stack that a CPU kernel needs ({}); give the "
        "kernel smaller local arrays of a fixed size",
        stack_bytes_ >> 20, error.what());
  }
}

std::optional<size_t> Function::size_of_idle_variable(const std::string& name) const {
  const auto found = std::ranges::find(properties_.idle_variables, name, jit::source_name_of);
  if (found == properties_.idle_variables.end()) return std::nullopt;
  const size_t bytes = gpu_module_->image().variable(*found).size();
  return bytes == 0 ? std::nullopt : std::optional(bytes);  // The driver's linker may drop it.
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
