#include "runtime/cuda_driver.h"

#include <algorithm>
#include <atomic>
#include <string_view>

#include "base/error.h"
#include "base/log.h"
#include "platform/environment.h"
#include "platform/library.h"

namespace ds_jit::runtime::cuda {
namespace {

// From cuda.h, which building does not need. Each function returns 0 on success.
constexpr int kInvalidValue = 1;
constexpr int kNotInitialized = 3;
constexpr int kOutOfResources = 701;
constexpr int kComputeCapabilityMajor = 75;
constexpr int kComputeCapabilityMinor = 76;
constexpr int kMaxDynamicSharedBytes = 8;
constexpr int kRelaxedCapture = 2;

struct Api {
  Api() try {
    const auto library = platform::Library::open(platform::kCudaDriverName);
    library.require("cuInit", init);
    library.require("cuDriverGetVersion", version);
    library.require("cuGetErrorName", error_name);
    library.require("cuGetErrorString", error_string);
    library.require("cuDeviceGet", device);
    library.require("cuDeviceGetAttribute", attribute);
    library.require("cuDevicePrimaryCtxRetain", retain_context);
    library.require("cuCtxGetCurrent", current_context);
    library.require("cuCtxPushCurrent_v2", push_context);
    library.require("cuCtxPopCurrent_v2", pop_context);
    library.require("cuThreadExchangeStreamCaptureMode", exchange_capture_mode);
    library.require("cuModuleLoadData", load_module);
    library.require("cuModuleGetFunction", find_function);
    library.require("cuModuleGetGlobal_v2", find_variable);
    library.require("cuModuleUnload", unload_module);
    library.require("cuMemcpyDtoHAsync_v2", copy_to_host);
    library.require("cuMemcpyAsync", copy);
    library.require("cuMemsetD8Async", fill);
    library.require("cuStreamIsCapturing", capture_status);
    library.require("cuStreamSynchronize", wait_for_stream);
    library.require("cuFuncSetAttribute", set_attribute);
    library.require("cuLaunchKernel", launch);
  } catch (const UnavailableError& error) {
    fail<UnavailableError>(
        "cannot load the NVIDIA driver ({}); install it, or start the container "
        "with access to the GPU",
        error.what());
  }

  int (*init)(unsigned) = nullptr;
  int (*version)(int*) = nullptr;
  int (*error_name)(int, const char**) = nullptr;
  int (*error_string)(int, const char**) = nullptr;
  int (*device)(int*, int) = nullptr;
  int (*attribute)(int*, int, int) = nullptr;
  int (*retain_context)(void**, int) = nullptr;
  int (*current_context)(void**) = nullptr;
  int (*push_context)(void*) = nullptr;
  int (*pop_context)(void**) = nullptr;
  int (*exchange_capture_mode)(int*) = nullptr;
  int (*load_module)(void**, const void*) = nullptr;
  int (*find_function)(void**, void*, const char*) = nullptr;
  int (*find_variable)(void**, size_t*, void*, const char*) = nullptr;
  int (*unload_module)(void*) = nullptr;
  int (*copy_to_host)(void*, void*, size_t, void*) = nullptr;
  int (*copy)(void*, const void*, size_t, void*) = nullptr;
  int (*fill)(void*, unsigned char, size_t, void*) = nullptr;
  int (*capture_status)(void*, int*) = nullptr;
  int (*wait_for_stream)(void*) = nullptr;
  int (*set_attribute)(void*, int, int) = nullptr;
  int (*launch)(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*,
                void**, void**) = nullptr;
};

const Api& api() {
  static const Api instance;
  return instance;
}

std::string describe(int status) {
  const char* name = nullptr;
  const char* text = nullptr;
  api().error_name(status, &name);
  api().error_string(status, &text);
  if (name == nullptr || text == nullptr) return std::format("CUDA error {}", status);
  return std::format("{}: {}{}", name, text,
                     status == kNotInitialized
                         ? "; a process forked after CUDA started cannot use it, so spawn instead"
                         : "");
}

template <class Exception = Error>
void check(int status, std::string_view action, int gpu) {
  if (status != 0) fail<Exception>("cannot {} cuda:{} ({})", action, gpu, describe(status));
}

int open_device(int gpu) {
  int device = 0;
  check<UnavailableError>(api().init(0), "start the driver for", gpu);
  check<UnavailableError>(api().device(&device, gpu), "find", gpu);
  return device;
}

void* primary_context(int gpu) {
  static std::array<std::atomic<void*>, kMaxGpus> contexts;
  void* context = contexts.at(gpu);
  if (context == nullptr) {
    // Never released, so threads that race here only count the same context twice.
    check(api().retain_context(&context, open_device(gpu)), "open a context on", gpu);
    contexts.at(gpu) = context;
  }
  return context;
}

class InContext {
 public:
  explicit InContext(int gpu) {
    void* wanted = primary_context(gpu);
    void* current = nullptr;
    if (api_.current_context(&current) == 0 && current == wanted) return;
    check(api_.push_context(wanted), "enter the context of", gpu);
    pushed_ = true;
  }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext() {
    void* popped = nullptr;
    if (pushed_) api_.pop_context(&popped);
  }

 private:
  const Api& api_ = api();
  bool pushed_ = false;
};

// Loading and unloading allocate and free, which would otherwise invalidate a capture in progress.
class BesideCapture {
 public:
  BesideCapture() { api_.exchange_capture_mode(&mode_); }
  BesideCapture(const BesideCapture&) = delete;
  BesideCapture& operator=(const BesideCapture&) = delete;
  ~BesideCapture() { api_.exchange_capture_mode(&mode_); }

 private:
  const Api& api_ = api();
  int mode_ = kRelaxedCapture;
};

}  // namespace

bool is_being_captured(void* stream) {
  int status = 0;
  if (stream != nullptr) api().capture_status(stream, &status);  // The default one cannot be.
  return status != 0;
}

void in_context(int gpu, const std::function<void()>& work) {
  const InContext context(gpu);
  work();
}

void wait_for(int gpu, void* stream) {
  const InContext context(gpu);
  check(api().wait_for_stream(stream), "finish the work queued on", gpu);
}

void copy(int gpu, void* to, const void* from, size_t bytes) {
  void* const this_threads_stream = reinterpret_cast<void*>(2);
  const InContext context(gpu);
  check(api().copy(to, from, bytes, this_threads_stream), "copy between the host and", gpu);
  wait_for(gpu, this_threads_stream);
}

jit::CudaVersion driver_version() {
  int number = 0;
  api().version(&number);
  return {.major = number / 1000, .minor = number % 1000 / 10};
}

jit::Machine machine_of(int gpu) {
  const int device = open_device(gpu);
  int major = 0;
  int minor = 0;
  check(api().attribute(&major, kComputeCapabilityMajor, device), "query", gpu);
  check(api().attribute(&minor, kComputeCapabilityMinor, device), "query", gpu);
  return {.target = {.kind = jit::Target::Kind::kCubin, .level = (10 * major) + minor},
          .driver = driver_version()};
}

std::vector<jit::Machine> distinct_machines() {
  std::vector<jit::Machine> machines;
  for (int gpu = 0; gpu < kMaxGpus; ++gpu) {
    try {
      const jit::Machine machine = machine_of(gpu);
      if (std::ranges::count(machines, machine.target, &jit::Machine::target) == 0) {
        machines.push_back(machine);
      }
    } catch (const UnavailableError&) {
      break;
    }
  }
  return machines;
}

Module::Module(int gpu, const std::string& image, const std::string& symbol) : gpu_(gpu) {
  const InContext context(gpu);
  const BesideCapture relaxed;
  check(api().load_module(&module_, image.c_str()), "load a kernel on", gpu);
  const int status = api().find_function(&function_, module_, symbol.c_str());
  if (status != 0) api().unload_module(module_);
  check(status, "load a kernel on", gpu);
}

Module::~Module() {
  try {
    const InContext context(gpu_);
    const BesideCapture relaxed;
    api().unload_module(module_);
  } catch (const std::exception& error) {
    log::debug(error.what());  // A forked child has no context to unload from.
  }
}

void Module::take_variable(const char* name, std::span<std::byte> value, void* stream) const {
  const InContext context(gpu_);
  void* variable = nullptr;
  if (is_being_captured(stream) || api().find_variable(&variable, nullptr, module_, name) != 0) {
    return;
  }
  int status = api().copy_to_host(value.data(), variable, value.size(), stream);
  if (status == 0) status = api().fill(variable, 0, value.size(), stream);
  if (status == 0) status = api().wait_for_stream(stream);
  check(status, "finish a kernel on", gpu_);
}

void Module::launch(const Geometry& geometry, void* stream, void** arguments) {
  const InContext context(gpu_);
  if (!in_a_graph_ && is_being_captured(stream)) in_a_graph_ = true;
  const auto& [grid, block, shared_bytes] = geometry;
  int status = 0;
  // Also below 48 KiB, since the kernel's static shared memory counts towards that.
  if (shared_bytes > shared_bytes_granted_) {
    status = api().set_attribute(function_, kMaxDynamicSharedBytes, static_cast<int>(shared_bytes));
    if (status == 0) shared_bytes_granted_ = shared_bytes;
  }
  if (status == 0) {
    status = api().launch(function_, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                          shared_bytes, stream, arguments, nullptr);
  }
  if (status == kInvalidValue || status == kOutOfResources) {
    fail<ValueError>(
        "cuda:{} refused grid ({}, {}, {}) with block ({}, {}, {}) and {} shared bytes ({}); use a "
        "smaller block, or less shared memory",
        gpu_, grid[0], grid[1], grid[2], block[0], block[1], block[2], shared_bytes,
        describe(status));
  }
  check(status, "launch a kernel on", gpu_);
}

}  // namespace ds_jit::runtime::cuda
