// The parts of CUDA's runtime that concern an extension's own kernels, and torch's CUDA functions.

#include <ds_jit/extension/aten_cuda.h>
#include <ds_jit/extension/casters.h>

#include <algorithm>
#include <map>
#include <mutex>

namespace ds_jit::extension {
namespace {

// If the runtime finds no GPU, the launch says why.
int current_gpu() {
  int gpu = 0;
  return cudaGetDevice(&gpu) == cudaSuccess ? gpu : 0;
}

// What <<<>>> gave. An argument of the launch may itself launch a kernel.
thread_local std::vector<abi::Launch> pending_launches;

int attribute_of(const void* kernel, int driver_attribute) {
  int value = 0;
  object::steal(
      abi::ds_jit_kernel_attribute(kernel, current_gpu(), driver_attribute, false, &value));
  return value;
}

}  // namespace

abi::Integer call_library(const char* library, const char* name,
                          std::initializer_list<abi::Integer> arguments) {
  std::array<abi::Integer, abi::kMaxLibraryArguments> padded{};
  std::ranges::copy(arguments, padded.begin());
  abi::Integer result = 0;
  object::steal(abi::ds_jit_call_library(library, name, padded.data(), &result));
  return result;
}

// The runtime's attributes have the driver's numbers.
cudaError_t set_attribute(const void* kernel, cudaFuncAttribute which, int value) {
  object::steal(abi::ds_jit_kernel_attribute(kernel, current_gpu(), which, true, &value));
  return cudaSuccess;
}

cudaError_t get_attributes(const void* kernel, cudaFuncAttributes* attributes) {
  int number = 0;  // They are in the order of CUfunction_attribute.
  attributes->maxThreadsPerBlock = attribute_of(kernel, number++);
  attributes->sharedSizeBytes = attribute_of(kernel, number++);
  attributes->constSizeBytes = attribute_of(kernel, number++);
  attributes->localSizeBytes = attribute_of(kernel, number++);
  attributes->numRegs = attribute_of(kernel, number++);
  attributes->ptxVersion = attribute_of(kernel, number++);
  attributes->binaryVersion = attribute_of(kernel, number);
  attributes->maxDynamicSharedSizeBytes =
      attribute_of(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize);
  return cudaSuccess;
}

cudaError_t get_occupancy(const void* kernel, int block, size_t shared, int* blocks) {
  object::steal(abi::ds_jit_kernel_occupancy(kernel, current_gpu(), block,
                                             static_cast<abi::Integer>(shared), blocks));
  return cudaSuccess;
}

cudaError_t find_variable(const void* variable, void** address, size_t* bytes) {
  abi::Integer size = 0;
  object::steal(abi::ds_jit_find_variable(variable, current_gpu(), address, &size));
  *bytes = size;
  return cudaSuccess;
}

cudaError_t copy_variable(const void* variable, bool to_it, const void* other, size_t bytes,
                          size_t offset, cudaMemcpyKind kind, const cudaStream_t* stream) {
  void* start = nullptr;
  size_t size = 0;
  find_variable(variable, &start, &size);
  TORCH_CHECK(offset <= size && bytes <= size - offset, "cannot copy ", bytes, " bytes at offset ",
              offset, " of a variable of ", size, " bytes")
  void* to = static_cast<char*>(start) + offset;
  void* from = const_cast<void*>(other);
  if (!to_it) std::swap(to, from);
  return stream != nullptr ? cudaMemcpyAsync(to, from, bytes, kind, *stream)
                           : cudaMemcpy(to, from, bytes, kind);
}

// Clang's generated code calls these.
extern "C" {

const void* __cudaRegisterFatBinary(const void* wrapper) { return wrapper; }
void __cudaRegisterFatBinaryEnd(const void* /*unit*/) {}
void __cudaUnregisterFatBinary(const void* /*unit*/) {}

void __cudaRegisterFunction(const void* /*unit*/, const void* stub, const char* name) {
  const abi::DeviceSymbol symbol{stub, name, false, false};
  abi::ds_jit_register_symbol(&symbol);
}

void __cudaRegisterVar(const void* /*unit*/, const void* shadow, const char* name,
                       const char* /*same_name*/, int /*is_extern*/, size_t /*bytes*/,
                       int is_constant) {
  const abi::DeviceSymbol symbol{shadow, name, true, is_constant != 0};
  abi::ds_jit_register_symbol(&symbol);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void* stream) {
  pending_launches.push_back({{grid.x, grid.y, grid.z},
                              {block.x, block.y, block.z},
                              static_cast<abi::Integer>(shared),
                              stream});
  return 0;
}

unsigned __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, void** stream) {
  const abi::Launch launch = pending_launches.back();
  pending_launches.pop_back();
  *grid = {launch.grid[0], launch.grid[1], launch.grid[2]};
  *block = {launch.block[0], launch.block[1], launch.block[2]};
  *shared = launch.shared_bytes;
  *stream = launch.stream;
  return 0;
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t shared, cudaStream_t stream) {
  // CUDA refuses an empty launch, and most sources rely on nobody noticing.
  if (std::min({grid.x, grid.y, grid.z, block.x, block.y, block.z}) == 0) return cudaSuccess;
  const abi::Launch launch{{grid.x, grid.y, grid.z},
                           {block.x, block.y, block.z},
                           static_cast<abi::Integer>(shared),
                           stream,
                           arguments};
  object::steal(abi::ds_jit_launch(kernel, current_gpu(), &launch));
  return cudaSuccess;
}

}  // extern "C"
}  // namespace ds_jit::extension

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int gpu) {
  cudaError_t status = cudaSuccess;
  const auto read = [&](auto& member, int attribute) {
    int value = 0;
    if (status == cudaSuccess) {
      status = cudaDeviceGetAttribute(&value, static_cast<cudaDeviceAttr>(attribute), gpu);
    }
    member = value;
  };
  cudaDeviceProp& to = *properties = {};
  read(to.totalConstMem, cudaDevAttrTotalConstantMemory);
  read(to.sharedMemPerBlock, cudaDevAttrMaxSharedMemoryPerBlock);
  read(to.sharedMemPerBlockOptin, cudaDevAttrMaxSharedMemoryPerBlockOptin);
  read(to.sharedMemPerMultiprocessor, cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  read(to.major, cudaDevAttrComputeCapabilityMajor);
  read(to.minor, cudaDevAttrComputeCapabilityMinor);
  read(to.multiProcessorCount, cudaDevAttrMultiProcessorCount);
  read(to.warpSize, cudaDevAttrWarpSize);
  read(to.clockRate, cudaDevAttrClockRate);
  read(to.l2CacheSize, cudaDevAttrL2CacheSize);
  read(to.cooperativeLaunch, cudaDevAttrCooperativeLaunch);
  read(to.maxThreadsPerBlock, cudaDevAttrMaxThreadsPerBlock);
  read(to.maxThreadsPerMultiProcessor, cudaDevAttrMaxThreadsPerMultiProcessor);
  read(to.maxBlocksPerMultiProcessor, cudaDevAttrMaxBlocksPerMultiprocessor);
  read(to.regsPerBlock, cudaDevAttrMaxRegistersPerBlock);
  read(to.regsPerMultiprocessor, cudaDevAttrMaxRegistersPerMultiprocessor);
  for (const int axis : {0, 1, 2}) {
    read(to.maxThreadsDim[axis], cudaDevAttrMaxBlockDimX + axis);
    read(to.maxGridSize[axis], cudaDevAttrMaxGridDimX + axis);
  }
  if (status != cudaSuccess) return status;
  const auto [name, bytes] =
      ds_jit::extension::call_helper("describe_gpu", {gpu}).cast<std::pair<std::string, size_t>>();
  name.copy(to.name, sizeof(to.name) - 1);
  to.totalGlobalMem = bytes;
  return status;
}

namespace c10 {

void OptionalDeviceGuard::set_index(int gpu) {
  if (gpu < 0) return;
  const int current = cuda::current_device();
  if (gpu == current) return;
  cuda::check(cudaSetDevice(gpu));
  if (original_ < 0) original_ = current;
}

OptionalDeviceGuard::~OptionalDeviceGuard() try {
  if (original_ >= 0) cudaSetDevice(original_);
} catch (const Error&) {
  return;  // A destructor must not throw.
}

namespace cuda {

using ds_jit::extension::call_helper;

namespace {

DeviceIndex or_current(DeviceIndex gpu) { return gpu < 0 ? current_device() : gpu; }

// Returns torch's stream that was current.
pybind11::object exchange_stream(CUDAStream stream) {
  return call_helper("exchange_stream",
                     {reinterpret_cast<intptr_t>(stream.stream()), stream.device_index()});
}

}  // namespace

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  AT_ERROR("CUDA error: ", cudaGetErrorString(status));
}

DeviceIndex current_device() {
  int gpu = 0;
  check(cudaGetDevice(&gpu));
  return static_cast<DeviceIndex>(gpu);
}

DeviceIndex device_count() { return call_helper("gpu_count").cast<DeviceIndex>(); }
void set_device(DeviceIndex gpu) { check(cudaSetDevice(gpu)); }

CUDAStream getCurrentCUDAStream(DeviceIndex gpu) {
  gpu = or_current(gpu);
  void* stream = nullptr;
  pybind11::object::steal(ds_jit::abi::ds_jit_current_stream(gpu, &stream));
  return {static_cast<cudaStream_t>(stream), gpu};
}

CUDAStream getDefaultCUDAStream(DeviceIndex gpu) { return {nullptr, or_current(gpu)}; }

CUDAStream getStreamFromPool(bool high_priority, DeviceIndex gpu) {
  gpu = or_current(gpu);
  const auto stream = call_helper("stream_from_pool", {high_priority, gpu}).cast<intptr_t>();
  return {reinterpret_cast<cudaStream_t>(stream), gpu};
}

void setCurrentCUDAStream(CUDAStream stream) {
  const CUDAGuard keep_device(stream.device());
  exchange_stream(stream);
}

CUDAStreamGuard::CUDAStreamGuard(CUDAStream stream)
    : device_(stream.device()), original_(exchange_stream(stream)) {}

CUDAStreamGuard::~CUDAStreamGuard() try {
  call_helper("set_stream", {original_});
} catch (const Error&) {
  return;  // A destructor must not throw.
}

}  // namespace cuda
}  // namespace c10

cudaDeviceProp* at::cuda::getDeviceProperties(int64_t gpu) {
  static std::mutex mutex;
  static std::map<int64_t, cudaDeviceProp> known;
  if (const std::scoped_lock lock(mutex); known.contains(gpu)) return &known[gpu];
  cudaDeviceProp properties;  // Outside the lock, since it waits for the GIL.
  check(cudaGetDeviceProperties(&properties, static_cast<int>(gpu)));
  const std::scoped_lock lock(mutex);
  return &known.try_emplace(gpu, properties).first->second;
}

cublasHandle_t at::cuda::getCurrentCUDABlasHandle() {
  return reinterpret_cast<cublasHandle_t>(
      ds_jit::extension::call_helper("current_blas_handle").cast<intptr_t>());
}
