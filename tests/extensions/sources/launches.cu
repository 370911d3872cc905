// Every way in which host code names a kernel or a variable to CUDA's runtime.

#include <torch/extension.h>

__constant__ int factor;
static __device__ int total;

__device__ int twice(int value) { return 2 * value; }

extern "C" {
__global__ void alone(int value, int* out) { *out = twice(value); }
__global__ void also_alone(int value, int* out) { *out = value; }
__global__ void never_launched(int value, int* out) { *out = -value; }
__global__ void adds(int value) { total += factor * value; }
__global__ void reads(int /*unused*/, int* out) { *out = total; }
__global__ void stores(int /*unused*/, int (**out)(int)) { *out = twice; }
__global__ void calls(int value, int (*function)(int), int* out) { *out = function(value); }
}

namespace ns2 {
__global__ void of(int value, int* out) { *out = value; }
}  // namespace ns2

template <class Step>
__global__ void apply(int value, Step step) {
  step(value);
}

void in_every_way() {
  alone<<<dim3(2, 3, 4), dim3(5, 6, 7), 8, reinterpret_cast<cudaStream_t>(9)>>>(10, nullptr);
  alone<<<0, 1>>>(11, nullptr);
  cudaFuncSetAttribute(also_alone, cudaFuncAttributeMaxDynamicSharedMemorySize, 12);

  const cudaLaunchConfig_t shape{.gridDim = 13, .blockDim = 14};
  cudaLaunchKernelEx(&shape, also_alone, 15, nullptr);
  const cudaKernelNodeParams node{.func = reinterpret_cast<void*>(alone), .gridDim = 16};
  cudaGraphAddKernelNode(nullptr, nullptr, nullptr, 0, &node);
}

void with_state() {
  const int value = 17;
  cudaMemcpyToSymbol(factor, &value, sizeof(value));
  adds<<<1, 1>>>(1);
  reads<<<1, 1>>>(2, nullptr);
  stores<<<1, 1>>>(3, nullptr);
  calls<<<1, 1>>>(4, nullptr, nullptr);
}

void with_lambda(int gpu) {
  cudaSetDevice(gpu);
  int* out = nullptr;
  apply<<<1, 1>>>(gpu, [=] __device__(int value) { *out = value; });
}

void from_a_cpp_file();

bool finds_its_node() {
  cudaKernelNodeParams node{.func = reinterpret_cast<void*>(alone)};
  cudaGraphAddKernelNode(nullptr, nullptr, nullptr, 0, &node);
  node.func = nullptr;
  cudaGraphKernelNodeGetParams(nullptr, &node);
  return node.func == reinterpret_cast<void*>(alone);
}

int too_large(const std::string& how) {
  int value = 0;
  int* out = nullptr;
  void* arguments[] = {&value, &out};
  if (how == "by a call") return cudaLaunchKernel((void*)alone, 1, 2000, arguments);
  alone<<<1, 2000>>>(value, out);
  return how == "and checked" ? cudaGetLastError() : 0;
}

std::pair<int, long long> both_directions() {
  int seen = 0;
  cudaLaunchHostFunc(nullptr, [](void* flag) { *static_cast<int*>(flag) = 18; }, &seen);
  long long (*sum)(int, int, int, int, int, int, int, int, int, int, int, int) = nullptr;
  cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", reinterpret_cast<void**>(&sum), 0);
  return {seen, sum(1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 1, 2)};
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("in_every_way", in_every_way);
  m.def("with_state", with_state);
  m.def("from_a_cpp_file", from_a_cpp_file);
  m.def("finds_its_node", finds_its_node);
  m.def("too_large", too_large);
  m.def("both_directions", both_directions);
  m.def("with_lambda", with_lambda);
}
