// What the programs of test_language.py share. nvcc and ds_jit both compile them, without torch.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <string>
#include <utility>
#include <vector>

// Each program gets this many zeros on the GPU, and writes its results over them.
constexpr int kResults = 64;

using Programs = std::vector<std::pair<std::string, void (*)(double*)>>;

inline Programs& programs() {
  static Programs all;
  return all;
}

#define PROGRAM(name)                                                      \
  void name(double* out);                                                  \
  const bool name##_listed = (programs().emplace_back(#name, name), true); \
  void name(double* out)

// One block of a kernel. Its x and n come from the host, so that no compiler can fold them.
#define KERNEL(name, threads)                                    \
  __global__ void name##_kernel(double* out, float x, int n);    \
  PROGRAM(name) { name##_kernel<<<1, threads>>>(out, 0.7f, 3); } \
  __global__ void name##_kernel(double* out, float x, int n)

template <class... Values>
__device__ void give(double* out, Values... values) {
  ((*out++ = static_cast<double>(values)), ...);
}

template <class... Values>
void give_from_host(double* out, Values... values) {
  const double all[] = {static_cast<double>(values)...};
  cudaMemcpy(out, all, sizeof all, cudaMemcpyHostToDevice);
}

// A line for each program: its name, CUDA's status, and its results.
std::string run_programs() {
  std::string text;
  for (const auto& [name, run] : programs()) {
    double *out = nullptr, results[kResults] = {};
    cudaMalloc(&out, sizeof results);
    cudaMemset(out, 0, sizeof results);
    run(out);
    cudaMemcpy(results, out, sizeof results, cudaMemcpyDeviceToHost);
    cudaFree(out);
    text += name + " " + cudaGetErrorName(cudaGetLastError());
    for (const double result : results) {
      char number[32];
      std::snprintf(number, sizeof number, " %.17g", result);
      text += number;
    }
    text += "\n";
  }
  return text;
}

#ifndef TORCH_EXTENSION_NAME
int main() { std::fputs(run_programs().c_str(), stdout); }
#endif
