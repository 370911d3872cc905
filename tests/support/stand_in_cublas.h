// A stand-in for libcublas. It is as strict as the real one about sizes, pitches and types, and it
// works small float32 products out in host memory.
#pragma once

#include <cstddef>

namespace stand_in {

struct Gemm {
  void* handle;
  bool a_is_transposed, b_is_transposed;
  int m, n, k;
  int batch;
  int data_type, compute_type;
  size_t workspace_bytes;  // 0 for the default workspace.
};

struct CublasState {
  int gemm_status = 0;

  size_t workspace_bytes = 0;
  void* stream = nullptr;  // The last one that was set.
  void (*on_gemm)(const Gemm&, void* user) = nullptr;
  void* user = nullptr;
};

CublasState& cublas_state();

}  // namespace stand_in
