// torch's settings, the modes of a thread, and its random generators.

#include <ATen/ATen.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <ds_jit/extension/torch/gpus.h>

#include <map>

#include "exported.h"
#include "python_side.h"

using namespace ds_jit::extension;

namespace c10 {

bool GradMode::is_enabled() {
  static Exported direct("_ZN3c108GradMode10is_enabledEv");
  return direct.is_there() ? direct.call<bool>() : ask<bool>("is_grad_enabled");
}

void GradMode::set_enabled(bool enabled) {
  static Exported direct("_ZN3c108GradMode11set_enabledEb");
  direct.is_there() ? direct.call(enabled) : ask("set_grad_enabled", enabled);
}

bool InferenceMode::is_enabled() { return ask<bool>("is_inference_mode_enabled"); }

namespace impl {

bool tls_is_dispatch_key_excluded(DispatchKey key) {
  return ask<bool>("with_key", "_dispatch_tls_is_dispatch_key_excluded", toString(key));
}
bool tls_is_dispatch_key_included(DispatchKey key) {
  return ask<bool>("with_key", "_dispatch_tls_is_dispatch_key_included", toString(key));
}
void tls_set_dispatch_key_excluded(DispatchKey key, bool wanted) {
  ask("with_key", "_dispatch_tls_set_dispatch_key_excluded", toString(key), wanted);
}
void tls_set_dispatch_key_included(DispatchKey key, bool wanted) {
  ask("with_key", "_dispatch_tls_set_dispatch_key_included", toString(key), wanted);
}

}  // namespace impl

intrusive_ptr<GeneratorImpl> GeneratorImpl::of(Held generator, Device device) {
  if (device.is_cuda()) return make_intrusive<at::CUDAGeneratorImpl>(std::move(generator), device);
  return make_intrusive<at::CPUGeneratorImpl>(std::move(generator), device);
}

void GeneratorImpl::set_current_seed(uint64_t seed) { member(generator_, "manual_seed", seed); }
uint64_t GeneratorImpl::current_seed() const {
  return member<uint64_t>(generator_, "initial_seed");
}
uint64_t GeneratorImpl::seed() { return member<uint64_t>(generator_, "seed"); }
void GeneratorImpl::set_offset(uint64_t offset) { member(generator_, "set_offset", offset); }
uint64_t GeneratorImpl::get_offset() const { return member<uint64_t>(generator_, "get_offset"); }

intrusive_ptr<GeneratorImpl> GeneratorImpl::clone() const {
  return of(ask<Held>("clone_generator", generator_), device_);
}

}  // namespace c10

namespace at {

Context& globalContext() {
  static constinit Context context;
  return context;
}

bool Context::setting(const char* name) { return ask<bool>("setting", name); }
void Context::alertNotDeterministic(std::string_view caller) {
  ask("alert_not_deterministic", caller);
}

void Context::lazyInitDevice(DeviceType type) {
  if (type == kCUDA) ask("start_cuda");
}

// Each thread has its own, so none waits for a mutex_ while the holder waits for the GIL.
const Generator& Context::defaultGenerator(Device device) {
  thread_local std::map<std::string, Generator> known;
  if (device.is_cuda() && !device.has_index()) device.set_index(c10::cuda::current_device());
  Generator& generator = known[device.str()];
  if (!generator.defined()) generator = ask<Generator>("default_generator", device);
  return generator;
}

void manual_seed(uint64_t seed) { ask("manual_seed", seed); }

void Generator::set_state(const Tensor& state) { member(*this, "set_state", state); }
Tensor Generator::get_state() const { return member<Tensor>(*this, "get_state"); }

const Generator& detail::getDefaultCPUGenerator() { return Context::defaultGenerator(kCPU); }

Generator detail::createCPUGenerator(uint64_t seed) {
  auto generator = ask<Generator>("make_generator", Device(kCPU));
  generator.set_current_seed(seed);
  return generator;
}

uint64_t CPUGeneratorImpl::random64() { return ask<int64_t>("random64", Held(pyobj())); }

const Generator& cuda::detail::getDefaultCUDAGenerator(DeviceIndex gpu) {
  return Context::defaultGenerator({kCUDA, gpu});
}

Generator cuda::detail::createCUDAGenerator(DeviceIndex gpu) {
  return ask<Generator>("make_generator",
                        Device(kCUDA, gpu < 0 ? c10::cuda::current_device() : gpu));
}

std::pair<uint64_t, uint64_t> CUDAGeneratorImpl::philox_engine_inputs(uint64_t increment) {
  return ask<std::pair<uint64_t, uint64_t>>("reserve_philox_numbers", Held(pyobj()), increment);
}

PhiloxCudaState CUDAGeneratorImpl::philox_cuda_state(uint64_t increment) {
  // A graph that is being captured must read its state from the GPU's memory at each replay.
  using InGraph = std::tuple<uintptr_t, uintptr_t, uint64_t>;
  if (const auto state = ask<std::optional<InGraph>>("philox_in_graph", Held(pyobj()), increment)) {
    const auto [seed, offset, within_graph] = *state;
    return {reinterpret_cast<int64_t*>(seed), reinterpret_cast<int64_t*>(offset), within_graph};
  }
  const auto [seed, offset] = philox_engine_inputs(increment);
  return {seed, offset};
}

}  // namespace at
