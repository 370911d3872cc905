#include "extension/load/device_symbols.h"

#include <mutex>
#include <unordered_map>

#include "base/text.h"
#include "extension/load/fat_binary.h"

namespace ds_jit::extension {

// Extensions are never unloaded, so an address names one symbol for good.
struct DeviceSymbols::Registry {
  static Registry& get() {
    static auto* const registry = new Registry;
    return *registry;
  }

  std::mutex mutex;  // It guards every symbol, and is never held during a compile.
  std::unordered_map<const void*, Symbol> symbols;
};

// As when nvcc's objects are linked, a template that two files instantiate is the first one's.
void DeviceSymbols::add(const abi::DeviceSymbol& registered) {
  Registry& registry = Registry::get();
  const std::scoped_lock lock(registry.mutex);
  const auto [place, is_new] =
      registry.symbols.try_emplace(registered.host_address, *this, registered);
  if (is_new) by_name_.emplace(registered.mangled_name, &place->second);
}

const void* DeviceSymbols::find(const void* host_address, int gpu) {
  Registry& registry = Registry::get();
  const std::scoped_lock lock(registry.mutex);
  const auto symbol = registry.symbols.find(host_address);
  if (symbol == registry.symbols.end()) return host_address;
  const auto known = symbol->second.by_gpu.find(gpu);
  return known == symbol->second.by_gpu.end() ? nullptr : known->second;
}

const void* DeviceSymbols::load(const CudaRuntime& runtime, const void* host_address, int gpu) {
  const jit::Machine machine = runtime.machine_of(gpu);
  const std::string gpu_name = machine.target.name();
  Registry& registry = Registry::get();
  std::unique_lock lock(registry.mutex);
  Symbol& symbol = registry.symbols.at(host_address);
  const auto is_missing = [&] { return !symbol.addresses.contains(gpu_name); };
  const auto try_module = [&](const jit::Job& job) {
    lock.unlock();
    const cache::Entry module = symbol.file.code_.environment().loader().fetch(job, machine);
    lock.lock();
    if (is_missing()) symbol.file.hand_over(runtime, module, gpu_name);
  };

  const DeviceCode& code = symbol.file.code_;
  if (is_missing() && !symbol.registered.is_variable && code.has_lone_kernels()) {
    try_module(code.lone_kernel_job(symbol.registered.mangled_name));
  }
  if (is_missing()) try_module(code.shared_module_job());
  // If an #if leaves it out for this GPU, the runtime says that it has no such code.
  return symbol.by_gpu[gpu] = is_missing() ? host_address : symbol.addresses.at(gpu_name);
}

void DeviceSymbols::hand_over(const CudaRuntime& runtime, const cache::Entry& module,
                              const std::string& gpu_name) {
  std::vector<Symbol*> contents;
  for (const std::string& name : split(module.signature, " ")) {
    const auto found = by_name_.find(name);
    if (found == by_name_.end()) continue;
    if (found->second->addresses.contains(gpu_name)) return;  // The runtime has this module.
    contents.push_back(found->second);
  }
  if (contents.empty()) return;

  void** const handle = runtime.__cudaRegisterFatBinary(keep_for_runtime(module));
  for (Symbol* symbol : contents) {
    const abi::DeviceSymbol& it = symbol->registered;
    const void*& known_as = symbol->addresses[gpu_name];
    known_as = symbol->addresses.size() == 1 ? it.host_address : static_cast<void*>(&known_as);
    char* const address = static_cast<char*>(const_cast<void*>(known_as));
    char* const name = const_cast<char*>(it.mangled_name);
    if (it.is_variable) {
      runtime.__cudaRegisterVar(handle, address, name, name, 0, it.bytes, it.is_constant ? 1 : 0,
                                0);
    } else {
      runtime.__cudaRegisterFunction(handle, address, name, name, -1, nullptr, nullptr, nullptr,
                                     nullptr, nullptr);
    }
  }
  runtime.__cudaRegisterFatBinaryEnd(handle);
}

}  // namespace ds_jit::extension
