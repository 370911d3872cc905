#include "runtime/cuda/driver.h"

#include <algorithm>
#include <atomic>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "platform/environment.h"
#include "platform/log.h"
#include "runtime/cuda/cubin.h"
#include "runtime/cuda/driver_api.h"
#include "runtime/cuda/graph_lifetime.h"

namespace ds_jit::runtime::cuda {
namespace {

DriverApi load_driver() try {
  return DriverApi(platform::Library::open(platform::kCudaDriverName));
} catch (const UnavailableError& error) {
  fail<UnavailableError>(
      "cannot load the NVIDIA driver ({}); install it, or start the container with access to the "
      "GPU",
      error.what());
}

const DriverApi& api() {
  static const DriverApi instance = load_driver();
  return instance;
}

std::string_view remedy_for(int status) {
  if (status == kOutOfMemory) return "; free some GPU memory, as torch.cuda.empty_cache() does";
  if (status == kNotInitialized) {
    return "; a process forked after CUDA started cannot use it, so spawn instead";
  }
  return "";
}

std::string describe(int status) {
  const char* name = nullptr;
  const char* text = nullptr;
  api().cuGetErrorName(status, &name);
  api().cuGetErrorString(status, &text);
  if (name == nullptr || text == nullptr) return format_text("CUDA error {}", status);
  return format_text("{}: {}{}", name, text, remedy_for(status));
}

template <class Exception = Error>
void check(int status, std::string_view action, int gpu) {
  if (status != 0) fail<Exception>("cannot {} cuda:{} ({})", action, gpu, describe(status));
}

// Only some failures are the binary's fault. Compiling it again would not fix the others.
void check_load(int status, int gpu) {
  constexpr std::array kBadBinary{kInvalidImage,          kNoBinaryForGpu, kInvalidPtx,
                                  kUnsupportedPtxVersion, kInvalidSource,  kNotFound};
  const bool is_bad_binary = std::ranges::count(kBadBinary, status) > 0;
  (is_bad_binary ? check<CompileError> : check<Error>)(status, "load a kernel on", gpu);
}

int open_device(int gpu) {
  int device = 0;
  check<UnavailableError>(api().cuInit(0), "start the driver for", gpu);
  check<UnavailableError>(api().cuDeviceGet(&device, gpu), "find", gpu);
  return device;
}

void* primary_context(int gpu) {
  static std::array<std::atomic<void*>, kMaxGpus> contexts;
  void* context = contexts.at(gpu);
  if (context == nullptr) {
    // Never released, so threads that race here only count the same context twice.
    check(api().cuDevicePrimaryCtxRetain(&context, open_device(gpu)), "open a context on", gpu);
    contexts.at(gpu) = context;
  }
  return context;
}

class InContext {
 public:
  explicit InContext(int gpu) {
    void* wanted = primary_context(gpu);
    void* current = nullptr;
    if (api_.cuCtxGetCurrent(&current) == 0 && current == wanted) return;
    check(api_.cuCtxPushCurrent_v2(wanted), "enter the context of", gpu);
    pushed_ = true;
  }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext() {
    void* popped = nullptr;
    if (pushed_) api_.cuCtxPopCurrent_v2(&popped);
  }

 private:
  const DriverApi& api_ = api();
  bool pushed_ = false;
};

// Loading and unloading allocate and free, which would otherwise invalidate a capture in progress.
class RelaxedCaptureMode {
 public:
  RelaxedCaptureMode() { api_.cuThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCaptureMode(const RelaxedCaptureMode&) = delete;
  RelaxedCaptureMode& operator=(const RelaxedCaptureMode&) = delete;
  ~RelaxedCaptureMode() { api_.cuThreadExchangeStreamCaptureMode(&mode_); }

 private:
  const DriverApi& api_ = api();
  int mode_ = kRelaxedCapture;
};

std::string cubin_of(const std::string& binary, int gpu) {
  if (binary.starts_with("\177ELF")) return binary;
  void* link = nullptr;
  check_load(api().cuLinkCreate_v2(0, nullptr, nullptr, &link), gpu);
  const std::unique_ptr<void, int (*)(void*)> owner(link, api().cuLinkDestroy);
  std::string ptx = binary;
  check_load(
      api().cuLinkAddData_v2(link, kPtxInput, ptx.data(), ptx.size(), nullptr, 0, nullptr, nullptr),
      gpu);
  void* cubin = nullptr;
  size_t bytes = 0;
  check_load(api().cuLinkComplete(link, &cubin, &bytes), gpu);
  return {static_cast<const char*>(cubin), bytes};
}

// The driver may be told only of symbols that are really undefined.
void* load_bound(std::string cubin, const Image::Addresses& elsewhere, int gpu) {
  std::vector<const char*> names;
  std::vector<void*> addresses;
  undefine_variables(cubin, [&](std::string_view symbol) {
    const auto found = elsewhere.find(symbol);
    if (found == elsewhere.end()) return false;
    if (std::ranges::count(names, found->first.c_str()) == 0) {
      names.push_back(found->first.c_str());
      addresses.push_back(found->second);
    }
    return true;
  });
  std::array options{kGlobalSymbolNames, kGlobalSymbolAddresses, kGlobalSymbolCount};
  std::array values{static_cast<void*>(names.data()), static_cast<void*>(addresses.data()),
                    reinterpret_cast<void*>(names.size())};
  void* module = nullptr;
  check_load(api().cuModuleLoadDataEx(&module, cubin.data(), names.empty() ? 0 : options.size(),
                                      options.data(), values.data()),
             gpu);
  return module;
}

int launch_early(void* function, const Geometry& geometry, void* stream, void** arguments) {
  static const LaunchApi launch_api(platform::Library::open(platform::kCudaDriverName));
  LaunchAttribute early{.id = kProgrammaticSerialization, .value = {1}};
  const auto& [grid, block, shared_bytes] = geometry;
  const LaunchConfig config{grid, block, shared_bytes, stream, &early, 1};
  return launch_api.cuLaunchKernelEx(&config, function, arguments, nullptr);
}

}  // namespace

bool is_being_captured(void* stream) {
  int status = 0;
  if (stream != nullptr) api().cuStreamIsCapturing(stream, &status);  // The default one cannot be.
  return status != 0;
}

void in_context(int gpu, const std::function<void()>& work) {
  const InContext context(gpu);
  work();
}

void wait_for(int gpu, void* stream) {
  const InContext context(gpu);
  check(api().cuStreamSynchronize(stream), "finish the work queued on", gpu);
}

void wait_for_all_streams(int gpu) {
  const InContext context(gpu);
  check(api().cuCtxSynchronize(), "finish the work queued on", gpu);
}

void order_streams(int gpu, void* leader, void* follower) {
  const auto named = [](void* stream) {
    return stream == nullptr ? reinterpret_cast<void*>(kLegacyStream) : stream;
  };
  if (named(leader) == named(follower)) return;
  const InContext context(gpu);
  // A captured kernel does not run now, and waiting for it would draw the follower into the graph.
  if (is_being_captured(leader) != is_being_captured(follower)) return;
  void* event = nullptr;
  check(api().cuEventCreate(&event, kUntimedEvent), "order two streams of", gpu);
  int status = api().cuEventRecord(event, leader);
  if (status == 0) status = api().cuStreamWaitEvent(follower, event, 0);
  api().cuEventDestroy_v2(event);
  check(status, "order two streams of", gpu);
}

void copy(int gpu, void* to, const void* from, size_t bytes) {
  void* const this_threads_stream = reinterpret_cast<void*>(kPerThreadStream);
  const InContext context(gpu);
  const RelaxedCaptureMode relaxed;
  check(api().cuMemcpyAsync(reinterpret_cast<std::uintptr_t>(to),
                            reinterpret_cast<std::uintptr_t>(from), bytes, this_threads_stream),
        "copy between the host and", gpu);
  wait_for(gpu, this_threads_stream);
}

void queue_copy(int gpu, std::span<std::byte> to, std::span<const std::byte> from, void* stream) {
  const InContext context(gpu);
  check(api().cuMemcpyAsync(reinterpret_cast<std::uintptr_t>(to.data()),
                            reinterpret_cast<std::uintptr_t>(from.data()), from.size(), stream),
        "copy within", gpu);
}

jit::CudaVersion driver_version() {
  int number = 0;
  api().cuDriverGetVersion(&number);
  return {.major = number / 1000, .minor = number % 1000 / 10};
}

jit::Machine machine_of(int gpu) {
  const int device = open_device(gpu);
  int major = 0;
  int minor = 0;
  check(api().cuDeviceGetAttribute(&major, kComputeCapabilityMajor, device), "query", gpu);
  check(api().cuDeviceGetAttribute(&minor, kComputeCapabilityMinor, device), "query", gpu);
  return {.target = {.kind = jit::Target::Kind::kCubin, .level = (10 * major) + minor},
          .driver = driver_version()};
}

int multiprocessors_of(int gpu) {
  static std::array<std::atomic<int>, kMaxGpus> counts;  // Launches ask, so the driver is spared.
  int count = counts.at(gpu);
  if (count == 0) {
    check(api().cuDeviceGetAttribute(&count, kMultiprocessorCount, open_device(gpu)), "query", gpu);
    counts.at(gpu) = count;
  }
  return count;
}

void check_status(int status, std::string_view action, int gpu) { check(status, action, gpu); }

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

Image::Image(int gpu, const std::string& binary, const Addresses& elsewhere) : gpu_(gpu) {
  const InContext context(gpu);
  const RelaxedCaptureMode relaxed;
  if (elsewhere.empty()) {
    check_load(api().cuModuleLoadData(&module_, binary.c_str()), gpu);
  } else {
    module_ = load_bound(cubin_of(binary, gpu), elsewhere, gpu);
  }
}

Image::~Image() {
  try {
    const InContext context(gpu_);
    const RelaxedCaptureMode relaxed;
    api().cuModuleUnload(module_);
  } catch (const std::exception& error) {
    log::debug(error.what());  // A forked child has no context to unload from.
  }
}

void* Image::function(const std::string& symbol) const {
  const InContext context(gpu_);
  const RelaxedCaptureMode relaxed;  // The driver may load the kernel only now.
  void* function = nullptr;
  const int status = api().cuModuleGetFunction(&function, module_, symbol.c_str());
  if (status == kNotFound) return nullptr;
  check_load(status, gpu_);
  return function;
}

std::span<std::byte> Image::variable(const std::string& symbol) const {
  const InContext context(gpu_);
  const RelaxedCaptureMode relaxed;  // The driver may load the module's data only now.
  std::uintptr_t address = 0;
  size_t bytes = 0;
  const int status = api().cuModuleGetGlobal_v2(&address, &bytes, module_, symbol.c_str());
  if (status == kNotFound) return {};
  check(status, "find a variable on", gpu_);
  return {reinterpret_cast<std::byte*>(address), bytes};
}

Module::Module(std::shared_ptr<const Image> image, const std::string& symbol, bool cooperative)
    : image_(std::move(image)),
      gpu_(image_->gpu()),
      cooperative_(cooperative),
      function_(image_->function(symbol)) {
  if (function_ == nullptr) check_load(kNotFound, gpu_);
}

void* Module::function_for_graph() {
  is_kept_ = true;
  return function_;
}

void Module::take_variable(const char* name, std::span<std::byte> value, void* stream) const {
  const InContext context(gpu_);
  if (is_being_captured(stream)) return;
  const auto variable = reinterpret_cast<std::uintptr_t>(image_->variable(name).data());
  if (variable == 0) return;
  int status = api().cuMemcpyDtoHAsync_v2(value.data(), variable, value.size(), stream);
  if (status == 0) status = api().cuMemsetD8Async(variable, 0, value.size(), stream);
  if (status == 0) status = api().cuStreamSynchronize(stream);
  check(status, "finish a kernel on", gpu_);
}

int Module::attribute(int which) const {
  const InContext context(gpu_);
  int value = 0;
  check(api().cuFuncGetAttribute(&value, which, function_), "query a kernel on", gpu_);
  return value;
}

void Module::set_attribute(int which, int value) {
  const InContext context(gpu_);
  check(which == kMaxDynamicSharedBytes ? grant_shared_bytes(value)
                                        : api().cuFuncSetAttribute(function_, which, value),
        "set an attribute of a kernel on", gpu_);
}

int Module::blocks_per_multiprocessor(int threads, size_t shared_bytes) const {
  const InContext context(gpu_);
  int blocks = 0;
  check(
      api().cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function_, threads, shared_bytes),
      "query a kernel on", gpu_);
  return blocks;
}

// The limit only ever rises: another thread may be about to launch with what it was granted.
int Module::grant_shared_bytes(unsigned bytes) {
  const std::scoped_lock lock(granting_);
  if (bytes <= shared_bytes_granted_) return 0;
  const int status =
      api().cuFuncSetAttribute(function_, kMaxDynamicSharedBytes, static_cast<int>(bytes));
  if (status == 0) shared_bytes_granted_ = bytes;
  return status;
}

// The GPU's own architecture does not tell, since it may be running PTX for an older one.
bool Module::can_start_early() const { return attribute(kPtxVersion) >= kFirstToOverlap; }

void Module::launch(const Geometry& geometry, void* stream, void** arguments,
                    bool may_start_early) {
  const InContext context(gpu_);
  if (!is_kept_ && is_being_captured(stream)) give_to_captured_graph(gpu_, stream, graphs_token_);
  const auto& [grid, block, shared_bytes] = geometry;
  // Also below 48 KiB, since the kernel's static shared memory counts towards that.
  int status = shared_bytes > shared_bytes_granted_ ? grant_shared_bytes(shared_bytes) : 0;
  if (status == 0 && cooperative_) {
    status = api().cuLaunchCooperativeKernel(function_, grid[0], grid[1], grid[2], block[0],
                                             block[1], block[2], shared_bytes, stream, arguments);
  } else if (status == 0 && may_start_early && can_start_early() && !is_being_captured(stream)) {
    // Drivers before CUDA 12.3 cannot capture such a launch.
    status = launch_early(function_, geometry, stream, arguments);
  } else if (status == 0) {
    status = api().cuLaunchKernel(function_, grid[0], grid[1], grid[2], block[0], block[1],
                                  block[2], shared_bytes, stream, arguments, nullptr);
  }
  if (status == kCooperativeLaunchTooLarge) {
    fail<ValueError>(
        "a kernel that synchronises its grid needs all of its blocks on the GPU at once, and grid "
        "({}, {}, {}) is too large for the {} multiprocessors of cuda:{}; launch fewer blocks",
        grid[0], grid[1], grid[2], multiprocessors_of(gpu_), gpu_);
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
