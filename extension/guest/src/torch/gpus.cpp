// torch's current GPU and streams, and its caching allocator.

#include <ds_jit/extension/torch/gpus.h>
#include <torch/cuda.h>

#include "exported.h"
#include "python_side.h"

namespace ds_jit::extension {
namespace {

c10::DeviceIndex index_of(c10::Device device) {
  TORCH_CHECK(device.is_cuda(), "Expected a cuda device, but got: ", device)
  return device.has_index() ? device.index() : c10::cuda::current_device();
}

c10::DeviceIndex exchange_gpu(int gpu, bool may_put_off) {
  static Exported now("_ZN3c104cuda14ExchangeDeviceEa");
  static Exported later("_ZN3c104cuda19MaybeExchangeDeviceEa");
  if (Exported& direct = may_put_off ? later : now; direct.is_there()) {
    return direct.call<c10::DeviceIndex>(gpu);
  }
  check(abi::ds_jit_exchange_gpu(&gpu, may_put_off));
  return static_cast<c10::DeviceIndex>(gpu);
}

c10::Stream stream_on(c10::DeviceIndex gpu, c10::StreamId handle) {
  return c10::Stream(c10::Stream::UNSAFE, {c10::kCUDA, gpu}, handle);
}

// Each block is a tensor that Python keeps by its address.
struct GpuAllocator : c10::Allocator {
  static void free(void* memory) try {
    ask("free_on_gpu", reinterpret_cast<uintptr_t>(memory));
  } catch (const c10::Error&) {
    return;  // It runs in destructors.
  }

  c10::DataPtr allocate(size_t bytes) override {
    const c10::Stream stream = GpuGuardImpl().getStream(c10::kCUDA);
    void* const memory = allocate_on_gpu(bytes, stream);
    return {memory, memory, free, stream.device()};
  }
  c10::DeleterFnPtr raw_deleter() const override { return free; }
  void copy_data(void* /*to*/, const void* /*from*/, size_t /*bytes*/) const override {
    TORCH_CHECK_NOT_IMPLEMENTED(false, "ds_jit's allocator does not copy; call cudaMemcpy")
  }
};

[[clang::no_destroy]] constinit GpuAllocator allocator;
[[clang::no_destroy]] constinit const GpuGuardImpl gpu_guard;
[[clang::no_destroy]] constinit const c10::impl::NoOpDeviceGuardImpl<c10::kCPU> cpu_guard;
[[clang::no_destroy]] constinit const c10::impl::NoOpDeviceGuardImpl<c10::kMeta> meta_guard;

constexpr const c10::impl::DeviceGuardImplInterface* guard_for(size_t type) {
  if (type == static_cast<size_t>(c10::kCPU)) return &cpu_guard;
  if (type == static_cast<size_t>(c10::kCUDA)) return &gpu_guard;
  return type == static_cast<size_t>(c10::kMeta) ? &meta_guard : nullptr;
}

using Guards = decltype(c10::impl::device_guard_impl_registry);

template <size_t... Type>
constexpr Guards all_guards(std::index_sequence<Type...> /*types*/) {
  return {guard_for(Type)...};
}

}  // namespace

c10::Device GpuGuardImpl::exchangeDevice(c10::Device device) const {
  TORCH_CHECK(device.is_cuda(), "Expected a cuda device, but got: ", device)
  if (!device.has_index()) return getDevice();
  return {c10::kCUDA, c10::cuda::ExchangeDevice(device.index())};
}

void GpuGuardImpl::setDevice(c10::Device device) const { exchangeDevice(device); }

void GpuGuardImpl::uncheckedSetDevice(c10::Device device) const noexcept try {
  c10::cuda::MaybeExchangeDevice(device.index());
} catch (const c10::Error&) {
  return;
}

c10::Stream GpuGuardImpl::getStream(c10::Device device) const {
  const c10::DeviceIndex gpu = index_of(device);
  void* stream = nullptr;
  check(abi::ds_jit_current_stream(gpu, &stream));
  return stream_on(gpu, reinterpret_cast<c10::StreamId>(stream));
}

c10::Stream GpuGuardImpl::getDefaultStream(c10::Device device) const {
  return stream_on(index_of(device), 0);
}

c10::Stream GpuGuardImpl::getNewStream(c10::Device device, int priority) const {
  return ask<c10::Stream>("stream_from_pool", index_of(device), priority);
}

c10::Stream GpuGuardImpl::exchangeStream(c10::Stream stream) const {
  return ask<c10::Stream>("exchange_stream", stream);
}

c10::Allocator* gpu_allocator() { return &allocator; }

void* allocate_on_gpu(size_t bytes, c10::Stream stream) {
  return reinterpret_cast<void*>(ask<uintptr_t>("allocate_on_gpu", bytes, stream));
}

void record_stream(const c10::DataPtr& memory, c10::Stream stream) {
  ask("record_stream", reinterpret_cast<uintptr_t>(memory.get()), stream);
}

void empty_gpu_cache() { ask("empty_gpu_cache"); }

void* current_blas_handle() {
  return reinterpret_cast<void*>(ask<uintptr_t>("current_blas_handle"));
}

}  // namespace ds_jit::extension

constinit ds_jit::extension::Guards c10::impl::device_guard_impl_registry =
    ds_jit::extension::all_guards(
        std::make_index_sequence<std::tuple_size_v<ds_jit::extension::Guards>>());

namespace c10::cuda {

using ds_jit::extension::ask;
using ds_jit::extension::exchange_gpu;

DeviceIndex device_count() noexcept try {
  return ask<DeviceIndex>("gpu_count");
} catch (const Error&) {
  return 0;
}

DeviceIndex current_device() {
  static ds_jit::extension::Exported direct("_ZN3c104cuda14current_deviceEv");
  if (direct.is_there()) return direct.call<DeviceIndex>();
  int gpu = 0;
  ds_jit::extension::check(ds_jit::abi::ds_jit_current_gpu(&gpu));
  return static_cast<DeviceIndex>(gpu);
}

DeviceIndex ExchangeDevice(DeviceIndex gpu) { return exchange_gpu(gpu, false); }
DeviceIndex MaybeExchangeDevice(DeviceIndex gpu) { return exchange_gpu(gpu, true); }
void set_device(DeviceIndex gpu, bool /*force*/) { ExchangeDevice(gpu); }
void device_synchronize() { torch::cuda::synchronize(); }
bool hasPrimaryContext(DeviceIndex gpu) { return ask<bool>("has_primary_context", gpu); }

}  // namespace c10::cuda

namespace torch::cuda {

using ds_jit::extension::ask;

c10::DeviceIndex device_count() { return c10::cuda::device_count(); }
bool is_available() { return device_count() > 0; }
void synchronize(int64_t gpu) { ask("synchronize", gpu); }
void manual_seed(uint64_t seed) { ask("seed_gpu", seed); }
void manual_seed_all(uint64_t seed) { ask("seed_gpus", seed); }

}  // namespace torch::cuda
