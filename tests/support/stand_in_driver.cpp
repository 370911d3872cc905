#include "tests/support/stand_in_driver.h"

#include <elf.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/cuda/driver_api.h"

namespace {

namespace cuda = ds_jit::runtime::cuda;

constexpr int kInvalidValue = 1;
constexpr int kInvalidDevice = 101;
constexpr int kInvalidImage = 200;
constexpr int kInvalidContext = 201;
constexpr int kNoBinaryForGpu = 209;
constexpr int kInvalidHandle = 400;
constexpr int kNotFound = 500;
constexpr int kCooperativeLaunchTooLarge = 720;
constexpr int kCaptureUnsupported = 900;

// Or one of its kernels.
struct Module {
  int gpu;
  int architecture;
  unsigned shared_limit = 48 << 10;
  std::string kernel;
  std::map<std::string, int> variables;  // Any name is that of an int.
  std::set<std::string> functions;
  std::string ptx;
  std::set<std::string> undefined;
  int most_threads = 1024;
};

std::deque<Module>& modules = *new std::deque<Module>;

void read_symbols(const char* cubin, Module& module) {
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(cubin);
  const std::span sections(reinterpret_cast<const Elf64_Shdr*>(cubin + header.e_shoff),
                           header.e_shnum);
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_LOPROC)
      continue;  // A kernel's attributes, such as its launch bounds.
    const std::string_view bytes(cubin + section.sh_offset, section.sh_size);
    const size_t at = bytes.find(std::string_view("\4\5\14\0", 4));
    if (at != std::string_view::npos)
      std::memcpy(&module.most_threads, &bytes[at + 4], sizeof(int));
  }
  const auto table = std::ranges::find(sections, SHT_SYMTAB, &Elf64_Shdr::sh_type);
  for (const Elf64_Sym& symbol :
       std::span(reinterpret_cast<const Elf64_Sym*>(cubin + table->sh_offset),
                 table->sh_size / sizeof(Elf64_Sym))) {
    const char* name = cubin + sections[table->sh_link].sh_offset + symbol.st_name;
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) module.functions.insert(name);
    if (symbol.st_shndx == SHN_UNDEF && symbol.st_info == ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT)) {
      module.undefined.insert(name);
    }
  }
}

int contexts[stand_in::kGpus] = {0, 1};
// Never destroyed, since static kernels are unloaded at exit.
thread_local std::vector<int*>& context_stack = *new std::vector<int*>;
thread_local int capture_mode = 0;
std::mutex mutex;

struct CapturedGraph {
  std::uint64_t id = 1;
  std::vector<std::unique_ptr<std::function<void()>>> destructors;
} captured_graph;

// The compute capability is in e_flags, at a place that depends on the ELF ABI version.
int capability_of_cubin(const char* image) {
  unsigned flags = 0;
  std::memcpy(&flags, image + 48, sizeof(flags));
  return static_cast<int>((image[8] >= 8 ? flags >> 8 : flags) & 0xff);
}

}  // namespace

stand_in::State& stand_in::state() {
  static State state;
  return state;
}

void stand_in::destroy_captured_graph() {
  for (const auto& destroy : std::exchange(captured_graph.destructors, {})) (*destroy)();
  ++captured_graph.id;
}

int stand_in::current_gpu() { return context_stack.empty() ? -1 : *context_stack.back(); }

void stand_in::make_current(int gpu) {
  context_stack.clear();
  if (gpu >= 0) context_stack.push_back(&contexts[gpu]);
}

using stand_in::state;

namespace {

int report(const Module& function, stand_in::Launch launch) {
  const std::scoped_lock lock(mutex);
  launch.gpu = stand_in::current_gpu();
  launch.kernel = function.kernel.c_str();
  if (launch.gpu < 0) return kInvalidContext;
  if (launch.gpu != function.gpu) return kInvalidHandle;
  const auto [grid_x, grid_y, grid_z] = launch.grid;
  const auto [block_x, block_y, block_z] = launch.block;
  if (block_x * block_y * block_z > 1024 || launch.shared_bytes > function.shared_limit) {
    return kInvalidValue;
  }
  if (grid_x > 0x7fffffff || grid_y > 65535 || grid_z > 65535 || block_z > 64) return kInvalidValue;
  if (std::min({grid_x, grid_y, grid_z, block_x, block_y, block_z}) == 0) return kInvalidValue;
  if (state().launch_status != 0) return state().launch_status;
  ++state().launches;
  if (state().on_launch != nullptr) state().on_launch(launch, state().user);
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are the driver's names.
extern "C" {

// For tests in Python.
void stand_in_report_launches_to(void (*on_launch)(const stand_in::Launch&, void*)) {
  state().on_launch = on_launch;
}

int cuInit(unsigned /*flags*/) {
  const std::scoped_lock lock(mutex);
  ++state().inits;
  return state().init_status;
}

int cuDriverGetVersion(int* version) {
  *version = state().version;
  return 0;
}

int cuGetErrorName(int status, const char** name) {
  *name = status == 700 ? "CUDA_ERROR_ILLEGAL_ADDRESS" : "CUDA_ERROR_OTHER";
  return 0;
}

int cuGetErrorString(int /*status*/, const char** text) {
  *text = "from the stand-in";
  return 0;
}

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return ordinal < stand_in::kGpus ? 0 : kInvalidDevice;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  if (attribute == 16) {
    *value = stand_in::kMultiprocessors;
    return 0;
  }
  const int capability = state().capability[device];
  *value = attribute == 75 ? capability / 10 : capability % 10;
  if (attribute == 75 || attribute == 76) return 0;
  *value = 1 << 16;  // Triton asks for these limits and rates.
  return std::set{10, 12, 13, 36, 37, 81, 97}.contains(attribute) ? 0 : kInvalidValue;
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
  *context = &contexts[device];
  return 0;
}

int cuCtxGetCurrent(void** context) {
  *context = context_stack.empty() ? nullptr : context_stack.back();
  return 0;
}

int cuCtxPushCurrent_v2(void* context) {
  context_stack.push_back(static_cast<int*>(context));
  return 0;
}

int cuCtxPopCurrent_v2(void** context) {
  if (context_stack.empty()) return kInvalidContext;
  *context = context_stack.back();
  context_stack.pop_back();
  return 0;
}

int cuThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, capture_mode);
  return 0;
}

int cuModuleLoadData(void** module, const char* image) {
  const std::scoped_lock lock(mutex);
  const int gpu = stand_in::current_gpu();
  if (gpu < 0) return kInvalidContext;
  if (state().capturing && capture_mode != 2) return kCaptureUnsupported;
  if (state().loads_to_refuse > 0) {
    --state().loads_to_refuse;
    return state().load_status;
  }
  int built_for = 0;
  if (std::string_view(image, 4) == "\177ELF") {
    built_for = capability_of_cubin(image);
    const int has = state().capability[gpu];
    if (built_for / 10 != has / 10 || built_for > has) return kNoBinaryForGpu;
  } else if (std::strstr(image, ".entry") == nullptr) {
    return kInvalidImage;
  }
  Module& loaded = modules.emplace_back(gpu, built_for);
  if (built_for != 0) read_symbols(image, loaded);
  if (built_for == 0) loaded.ptx = image;
  *module = &loaded;
  ++state().loads;
  state().bound.clear();
  return 0;
}

int cuModuleLoadDataEx(void** module, const char* image, unsigned count, const int* options,
                       void** values) {
  if (const int status = cuModuleLoadData(module, image)) return status;
  const auto value_of = [&](int option) {
    const int* found = std::find(options, options + count, option);
    return found == options + count ? nullptr : values[found - options];
  };
  const std::scoped_lock lock(mutex);
  std::set<std::string> names;
  for (size_t i = 0; i < reinterpret_cast<size_t>(value_of(cuda::kGlobalSymbolCount)); ++i) {
    const char* name = static_cast<const char**>(value_of(cuda::kGlobalSymbolNames))[i];
    if (!names.insert(name).second) return kInvalidValue;
    state().bound[name] = static_cast<void**>(value_of(cuda::kGlobalSymbolAddresses))[i];
  }
  return names == static_cast<Module*>(*module)->undefined ? 0 : kNotFound;
}

int cuLinkCreate_v2(unsigned /*count*/, int* /*options*/, void** /*values*/, void** link) {
  *link = &state();
  return stand_in::current_gpu() < 0 ? kInvalidContext : 0;
}

int cuLinkAddData_v2(void* /*link*/, int kind, const char* ptx) {
  return kind == 1 && std::strstr(ptx, ".entry") != nullptr ? 0 : kInvalidImage;
}

int cuLinkComplete(void* /*link*/, void** cubin, size_t* bytes) {
  *cubin = state().linked_cubin.data();
  *bytes = state().linked_cubin.size();
  return 0;
}

int cuLinkDestroy(void* /*link*/) { return 0; }

int cuModuleGetFunction(void** function, Module* module, const char* name) {
  const std::scoped_lock lock(mutex);
  if (!module->functions.contains(name) && module->ptx.find(name) == std::string::npos)
    return kNotFound;
  Module& kernel =
      modules.emplace_back(module->gpu, module->architecture, module->shared_limit, name);
  kernel.most_threads = module->most_threads;
  *function = &kernel;
  return 0;
}

int cuModuleUnload(Module* module) {
  const std::scoped_lock lock(mutex);
  if (stand_in::current_gpu() != module->gpu) return kInvalidContext;
  ++state().unloads;
  return 0;
}

int cuStreamIsCapturing(void* /*stream*/, int* status) {
  *status = state().capturing ? 1 : 0;
  return 0;
}

int cuStreamGetCaptureInfo_v2(void* stream, int* status, std::uint64_t* id, void** graph,
                              void* /*dependencies*/, size_t* /*count*/) {
  *id = captured_graph.id;
  *graph = &captured_graph;
  return cuStreamIsCapturing(stream, status);
}

int cuUserObjectCreate(void** object, void* data, void (*destroy)(void*), unsigned references,
                       unsigned flags) {
  if (references != 1 || flags != 1) return kInvalidValue;
  *object = new std::function<void()>([=] { destroy(data); });
  return 0;
}

int cuGraphRetainUserObject(CapturedGraph* graph, std::function<void()>* object,
                            unsigned references, unsigned flags) {
  if (references != 1 || flags != 1) return kInvalidValue;
  graph->destructors.emplace_back(object);
  return 0;
}

int cuModuleGetGlobal_v2(int** address, size_t* bytes, Module* module, const char* name) {
  if (module->undefined.contains(name)) return kInvalidValue;
  *address = &module->variables[name];
  if (bytes != nullptr) *bytes = sizeof(int);
  return 0;
}

int cuMemcpyAsync(void* to, const void* from, size_t bytes, void* /*stream*/) {
  if (stand_in::current_gpu() < 0) return kInvalidContext;
  std::memcpy(to, from, bytes);
  return 0;
}

// An event holds the stream on which it was recorded.
int cuEventCreate(void*** event, unsigned /*flags*/) {
  if (stand_in::current_gpu() < 0) return kInvalidContext;
  *event = new void*;
  return 0;
}

int cuEventRecord(void** event, void* stream) {
  *event = stream;
  return 0;
}

int cuStreamWaitEvent(void* stream, void** event, unsigned /*flags*/) {
  state().orderings.emplace_back(*event, stream);
  return 0;
}

int cuEventDestroy_v2(void** event) {
  delete event;
  return 0;
}

int cuStreamSynchronize(void* /*stream*/) { return 0; }

int cuCtxSynchronize() {
  if (state().capturing) return kCaptureUnsupported;
  ++state().waits_for_all_streams;
  return stand_in::current_gpu() < 0 ? kInvalidContext : 0;
}

// Only debug kernels call these.
int cuMemcpyDtoHAsync_v2() { return kInvalidValue; }
int cuMemsetD8Async() { return kInvalidValue; }

int cuFuncSetAttribute(Module* function, int attribute, int value) {
  if (attribute != 8 || value > 227 << 10) return kInvalidValue;
  if (value == state().slow_shared_bytes)
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  const std::scoped_lock lock(mutex);
  if (value >= 48 << 10 && std::cmp_less(value, function->shared_limit))
    ++state().lowered_shared_limits;
  function->shared_limit = static_cast<unsigned>(value);
  return 0;
}

int cuLaunchKernel(Module* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void* stream, void** arguments, void** /*extra*/) {
  return report(*function, {.grid = {grid_x, grid_y, grid_z},
                            .block = {block_x, block_y, block_z},
                            .shared_bytes = shared_bytes,
                            .stream = stream,
                            .arguments = arguments});
}

int cuLaunchKernelEx(const cuda::LaunchConfig* config, Module* function, void** arguments,
                     void** /*extra*/) {
  const auto& [grid, block, shared_bytes, stream, attributes, count] = *config;
  const auto asks_to_start_early = [](const cuda::LaunchAttribute& attribute) {
    return attribute.id == cuda::kProgrammaticSerialization && attribute.value[0] != 0;
  };
  return report(*function, {.grid = {grid[0], grid[1], grid[2]},
                            .block = {block[0], block[1], block[2]},
                            .shared_bytes = shared_bytes,
                            .stream = stream,
                            .arguments = arguments,
                            .may_start_early =
                                std::any_of(attributes, attributes + count, asks_to_start_early)});
}

int cuLaunchCooperativeKernel(Module* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                              unsigned block_x, unsigned block_y, unsigned block_z,
                              unsigned shared_bytes, void* stream, void** arguments) {
  if (grid_x * grid_y * grid_z > stand_in::kMultiprocessors) return kCooperativeLaunchTooLarge;
  return report(*function, {.grid = {grid_x, grid_y, grid_z},
                            .block = {block_x, block_y, block_z},
                            .shared_bytes = shared_bytes,
                            .stream = stream,
                            .arguments = arguments,
                            .is_cooperative = true});
}

int cuFuncGetAttribute(int* value, int attribute, Module* function) {
  // Triton asks for those in between.
  *value = attribute == 5 ? function->architecture : attribute == 0 ? function->most_threads : 1024;
  return attribute <= 5 ? 0 : kInvalidValue;
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Module* /*function*/, int threads,
                                                size_t /*shared_bytes*/) {
  *blocks = 2048 / threads;
  return 0;
}

// A graph holds its last node, and nodes are consecutive addresses.
int cuGraphCreate(void** graph, unsigned /*flags*/) {
  ++state().graphs;
  *graph = static_cast<void*>(new char* {});
  return 0;
}

int cuGraphAddKernelNode_v2(char** node, char** graph, char* const* before, size_t count,
                            const cuda::KernelNode* kernel) {
  if (count > 0 && *before != *graph) return kInvalidValue;
  static char positions[1 << 16];
  *node = *graph = *graph == nullptr ? positions : *graph + 1;
  state().plain_edges += static_cast<int>(count);
  const auto& [x, y, z] = kernel->grid;
  return report(*static_cast<Module*>(kernel->function),
                {.grid = {x, y, z},
                 .block = {kernel->block[0], kernel->block[1], kernel->block[2]},
                 .shared_bytes = kernel->shared_bytes,
                 .arguments = kernel->arguments,
                 .is_graph_node = true});
}

int cuGraphAddDependencies_v2(void* /*graph*/, char* const* from, char* const* to,
                              const cuda::GraphEdge* edge, size_t count) {
  if (count != 1 || *from + 1 != *to || edge->from_port != 1 || edge->type != 1) {
    return kInvalidValue;
  }
  ++state().programmatic_edges;
  return 0;
}

int cuGraphInstantiateWithFlags(void** executable, void* /*graph*/, unsigned long long flags) {
  return cuGraphCreate(executable, flags);
}

int cuGraphLaunch(void* /*executable*/, void* stream) {
  if (stand_in::current_gpu() < 0) return kInvalidContext;
  ++state().graph_launches;
  state().graph_stream = stream;
  return 0;
}

int cuGraphDestroy(char** graph) {
  --state().graphs;
  delete graph;
  return 0;
}

int cuGraphExecDestroy(char** executable) { return cuGraphDestroy(executable); }
}
// NOLINTEND(readability-identifier-naming)
