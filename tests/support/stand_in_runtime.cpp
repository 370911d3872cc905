// Stands in for CUDA's runtime, with NVIDIA's own declarations and this system's calling
// convention. It has an sm_80 and an sm_90 GPU, runs nothing, and prints what it is asked.

#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstring>
#include <deque>
#include <map>
#include <string>
#include <utility>

namespace {

struct Module {
  int number;
  std::string kind;  // "sm_90", or "ptx".
};

std::deque<Module> modules;
std::map<const void*, std::string> symbols;  // "name in module 1 for sm_90"
int current_gpu = 0;
cudaKernelNodeParams last_node;
cudaError_t last_error = cudaSuccess;

cudaError_t failure(cudaError_t status) { return last_error = status; }

cudaError_t report(const char* verb, const void* symbol, const std::string& details = "") {
  const auto found = symbols.find(symbol);
  if (found == symbols.end()) return failure(cudaErrorInvalidSymbol);
  std::printf("%s %s%s\n", verb, found->second.c_str(), details.c_str());
  std::fflush(stdout);
  return cudaSuccess;
}

void add_symbol(void** handle, const void* address, const char* name) {
  const auto& [number, kind] = *reinterpret_cast<Module*>(handle);
  symbols[address] = name + (" in module " + std::to_string(number)) + " for " + kind;
}

template <class... Numbers>
std::string listed(Numbers... numbers) {
  return (":" + ... + (" " + std::to_string(numbers)));
}

// Twelve arguments are more than either convention has registers for.
long long weighted_sum(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j, int k,
                       int l) {
  long long sum = 0;
  for (const int each : {a, b, c, d, e, f, g, h, i, j, k, l}) sum = (sum * 10) + each;
  return sum;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-named-parameter)
extern "C" {

void** __cudaRegisterFatBinary(void* wrapper) {
  const auto* image = static_cast<const unsigned char* const*>(wrapper)[1];
  constexpr int kArchitectureByte = 48, kNewerArchitectureByte = 49, kAbiByte = 8;
  const int level = image[image[kAbiByte] < 8 ? kArchitectureByte : kNewerArchitectureByte];
  const bool is_cubin = std::memcmp(image, "\177ELF", 4) == 0;
  modules.push_back(
      {static_cast<int>(modules.size()) + 1, is_cubin ? "sm_" + std::to_string(level) : "ptx"});
  return reinterpret_cast<void**>(&modules.back());
}
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaRegisterFunction(void** handle, const char* address, char* name) {
  add_symbol(handle, address, name);
}
void __cudaRegisterVar(void** handle, char* address, char* name) {
  add_symbol(handle, address, name);
}

cudaError_t cudaGetDevice(int* gpu) { return *gpu = current_gpu, cudaSuccess; }
cudaError_t cudaSetDevice(int gpu) { return current_gpu = gpu, cudaSuccess; }
cudaError_t cudaDriverGetVersion(int* version) { return *version = 12090, cudaSuccess; }
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int gpu) {
  *value = attribute == cudaDevAttrComputeCapabilityMajor ? 8 + gpu : 0;
  return cudaSuccess;
}

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorInvalidConfiguration ? "invalid configuration argument" : "another";
}

// Each kernel's first parameter must be an int.
cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t shared, cudaStream_t stream) {
  if (block.x > 1024) return failure(cudaErrorInvalidConfiguration);
  return report("launch", kernel,
                listed(grid.x, grid.y, grid.z, block.x, block.y, block.z, shared,
                       reinterpret_cast<size_t>(stream), *static_cast<int*>(arguments[0])));
}
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* shape, const void* kernel,
                                void** arguments) {
  return cudaLaunchKernel(kernel, shape->gridDim, shape->blockDim, arguments,
                          shape->dynamicSmemBytes, shape->stream);
}
cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  return report("set", kernel, listed(static_cast<int>(attribute), value));
}
cudaError_t cudaMemcpyToSymbol(const void* variable, const void* source, size_t bytes,
                               size_t offset, cudaMemcpyKind) {
  return report("write", variable, listed(*static_cast<const int*>(source), bytes, offset));
}
cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t*, cudaGraph_t, const cudaGraphNode_t*, size_t,
                                   const cudaKernelNodeParams* node) {
  last_node = *node;
  return report("node", node->func, listed(node->gridDim.x));
}
cudaError_t cudaGraphKernelNodeGetParams(cudaGraphNode_t, cudaKernelNodeParams* node) {
  return *node = last_node, cudaSuccess;
}

// Of cuBLAS's first interface, which passes floats by value.
void cublasSscal(int count, float factor, float* x, int stride) {
  for (int index = 0; index < count * stride; index += stride) x[index] *= factor;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t, cudaHostFn_t function, void* context) {
  return function(context), cudaSuccess;
}
cudaError_t cudaGetDriverEntryPoint(const char*, void** function, unsigned long long,
                                    cudaDriverEntryPointQueryResult*) {
  return *function = reinterpret_cast<void*>(weighted_sum), cudaSuccess;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-named-parameter)
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
