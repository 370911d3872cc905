#include "runtime/loader/function.h"

#include <span>
#include <system_error>
#include <utility>

#include "platform/process.h"

namespace ds_jit::runtime {
namespace {

// A thread of Python's or torch's may have as little as a megabyte of stack, and part of it is
// used.
size_t own_stack_for(const jit::StackUse& use) {
  constexpr size_t kFitsAnyThread = 64 << 10;
  constexpr size_t kForRecursion = 8 << 20;
  constexpr size_t kForDynamicArrays = 256 << 20;
  if (use.bytes <= kFitsAnyThread && !use.dynamic) return 0;
  return use.bytes + (use.dynamic ? kForDynamicArrays : kForRecursion);
}

bool is_variable_with(std::uint64_t section_flags, const llvm::ELF::Elf64_Sym& symbol,
                      const jit::ElfObject& object) {
  using namespace llvm::ELF;
  return symbol.getType() == STT_OBJECT && symbol.st_shndx < object.sections().size() &&
         (object.sections()[symbol.st_shndx].sh_flags & section_flags) == section_flags;
}

}  // namespace

Function::Function(const cache::Entry& entry, Device device)
    : signature_(jit::parse_signature(entry.signature)),
      properties_(jit::Properties::parse(entry.signature)) {
  if (entry.symbol.empty()) {
    unlinked_object_ = entry.binary;
  } else if (device.is_cpu()) {
    const jit::ElfObject object(entry.binary);
    own_stack_bytes_ = own_stack_for(object.stack_use());
    for (const auto& symbol : object.symbols()) {
      using namespace llvm::ELF;
      if (is_variable_with(SHF_WRITE, symbol, object) && symbol.getBinding() != STB_LOCAL) {
        cpu_variable_sizes_.emplace(object.name_of(symbol), symbol.st_size);
      }
      if (is_variable_with(SHF_WRITE | SHF_GNU_RETAIN, symbol, object)) {  // See detail/program.h.
        properties_.variables.emplace(object.name_of(symbol), true);
      }
    }
    cpu_module_ = cpu::link(object);
    entry_point_ = reinterpret_cast<cpu::EntryPoint>(cpu_module_->address_of(entry.symbol));
  } else {
    gpu_module_ = std::make_unique<cuda::Module>(device.index, entry.binary, entry.symbol,
                                                 properties_.synchronises_grid);
  }
}

void Function::run_on_cpu(std::int64_t begin, std::int64_t end, void** arguments) const {
  if (own_stack_bytes_ == 0) return entry_point_(begin, end, arguments);
  try {
    platform::run_with_stack(own_stack_bytes_, [&] { entry_point_(begin, end, arguments); });
  } catch (const std::system_error& error) {
    fail<Error>(
        "cannot start a thread with the {} MiB of stack that a CPU kernel needs ({}); give the "
        "kernel smaller local arrays of a fixed size",
        own_stack_bytes_ >> 20, error.what());
  }
}

std::span<std::byte> Function::variable(const std::string& symbol) const {
  if (gpu_module_) return gpu_module_->variable(symbol);
  const auto found = cpu_variable_sizes_.find(symbol);
  if (found == cpu_variable_sizes_.end()) return {};
  return {static_cast<std::byte*>(cpu_module_->address_of(symbol)), found->second};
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
