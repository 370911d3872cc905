// Launches two kernels of launches.cu, as a file that never sees __global__ may.

#include <cuda_runtime.h>

#include <initializer_list>

extern "C" void also_alone(int value, int* out);

namespace ns2 {
void of(int value, int* out);
}  // namespace ns2

void from_a_cpp_file() {
  int value = 0;
  int* out = nullptr;
  void* arguments[] = {&value, static_cast<void*>(&out)};
  for (const auto kernel : {also_alone, ns2::of}) {
    cudaLaunchKernel(reinterpret_cast<void*>(kernel), 1, 1, arguments);
  }
}
