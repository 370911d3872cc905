#include "runtime/extension/device_code.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"
#include "jit/extension/extension_job.h"
#include "jit/symbol_names.h"

namespace ds_jit::runtime::extension {
namespace {

// Extensions are never unloaded, so an address names one symbol for good.
std::unordered_map<const void*, DeviceCode::Symbol*>& registered_symbols() {
  static auto* const symbols = new std::unordered_map<const void*, DeviceCode::Symbol*>;
  return *symbols;
}

DeviceCode::Symbol& symbol_at(const void* host_address, bool is_variable) {
  const auto found = registered_symbols().find(host_address);
  if (found == registered_symbols().end() || found->second->is_variable != is_variable) {
    fail<Error>("the extension passed CUDA something that is not one of its {}",
                is_variable ? "__device__ or __constant__ variables" : "__global__ functions");
  }
  return *found->second;
}

}  // namespace

void DeviceCode::add(const abi::DeviceSymbol& registered) {
  if (registered_symbols().contains(registered.host_address)) return;  // From a shared header.
  std::string name = jit::source_name_of(registered.mangled_name);
  if (!registered.is_variable && !name.ends_with(')')) name += "()";
  auto& symbols = registered.is_variable ? variables_ : kernels_;
  symbols.push_back({*this, std::move(name), registered.is_variable, registered.is_constant});
  registered_symbols()[registered.host_address] = &symbols.back();
}

DeviceCode::Symbol& DeviceCode::kernel_at(const void* host_address) {
  return symbol_at(host_address, false);
}

DeviceCode::Symbol& DeviceCode::variable_at(const void* host_address) {
  return symbol_at(host_address, true);
}

jit::Job DeviceCode::job_for(const Symbol& kernel) const {
  std::vector<std::string> names;
  names.reserve(variables_.size());
  for (const Symbol& variable : variables_) names.push_back(variable.name);
  return jit::kernel_job(source_, kernel.name.empty() ? jit::kVariablesKernel : kernel.name, names);
}

std::vector<jit::Job> DeviceCode::jobs() const {
  std::vector<jit::Job> all;
  all.reserve(kernels_.size() + 1);
  for (const Symbol& kernel : kernels_) all.push_back(job_for(kernel));
  if (!variables_.empty()) all.push_back(job_for(holder_of_variables_));
  return all;
}

const Function& DeviceCode::function_of(Host& host, Symbol& kernel, int gpu) {
  if (const auto known = kernel.on_gpu.find(gpu); known != kernel.on_gpu.end()) {
    return *known->second;
  }
  const jit::Job job = job_for(kernel);
  const auto owner = reinterpret_cast<std::uintptr_t>(this);
  std::shared_ptr<const Function> function;
  host.run_slow([&] { function = host.loader().load(job, Device{gpu}, owner); });
  return *kernel.on_gpu.try_emplace(gpu, function).first->second;
}

cuda::Module& DeviceCode::module_of(Host& host, Symbol& kernel, int gpu) {
  return function_of(host, kernel, gpu).on_gpu();
}

std::span<std::byte> DeviceCode::memory_of(Host& host, Symbol& variable, int gpu) {
  const Function& holder = function_of(host, holder_of_variables_, gpu);
  const auto is_it = [&](const Symbol& each) { return &each == &variable; };
  const size_t index = std::ranges::find_if(variables_, is_it) - variables_.begin();
  const auto memory =
      holder.on_gpu().image().variable(holder.properties().named_variables.at(index).symbol);
  if (memory.empty()) fail<Error>("the GPU's compiler left the variable {} out", variable.name);
  variable.is_known_to_host = true;
  return memory;
}

// Kernels on two streams would each work on a copy, and one's changes would be lost.
void DeviceCode::follow_earlier_launches(int gpu, void* stream, bool is_captured) {
  void*& last = last_stream_.try_emplace(gpu, stream).first->second;
  if (last != stream && !is_captured) cuda::wait_for_all_streams(gpu);
  last = stream;
}

void DeviceCode::launch(Host& host, Symbol& kernel, int gpu, const abi::Launch& launch) {
  struct Shared {
    std::span<std::byte> held, own;
    bool may_be_written;
  };
  const Function& function = function_of(host, kernel, gpu);
  // A graph may be replayed after the host has changed a constant.
  const bool is_captured = !variables_.empty() && cuda::is_being_captured(launch.stream);
  std::vector<Shared> shared;
  for (size_t index = 0; index < variables_.size(); ++index) {
    Symbol& variable = variables_[index];
    const auto& [symbol, is_used] = function.properties().named_variables.at(index);
    if (!is_used || (variable.is_constant && !variable.is_known_to_host && !is_captured)) {
      continue;
    }
    shared.push_back({memory_of(host, variable, gpu), function.on_gpu().image().variable(symbol),
                      !variable.is_constant});
  }
  if (std::ranges::any_of(shared, &Shared::may_be_written))
    follow_earlier_launches(gpu, launch.stream, is_captured);

  for (const auto& [held, own, _] : shared) cuda::queue_copy(gpu, own, held, launch.stream);
  function.on_gpu().launch({std::to_array(launch.grid), std::to_array(launch.block),
                            static_cast<unsigned>(launch.shared_bytes)},
                           launch.stream, launch.arguments);
  for (const auto& [held, own, may_be_written] : shared) {
    if (may_be_written) cuda::queue_copy(gpu, held, own, launch.stream);
  }
}

}  // namespace ds_jit::runtime::extension
