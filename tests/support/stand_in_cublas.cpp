#include "tests/support/stand_in_cublas.h"

#include <algorithm>
#include <cstdint>

namespace {

constexpr int kNotInitialized = 1;
constexpr int kInvalidValue = 7;
constexpr int kNotSupported = 15;
constexpr int kRealFloat32 = 0;
constexpr long long kMostMultiplications = 1 << 20;

// A stack of column-major matrices, as the product sees them.
struct Stack {
  const void* data;
  bool transposed;
  long long pitch, stride;

  [[nodiscard]] bool has_room_for(int rows, int columns) const {
    return pitch >= std::max(transposed ? columns : rows, 1);
  }
  [[nodiscard]] float& at(int matrix, int row, int column) const {
    const long long within = transposed ? column + (row * pitch) : row + (column * pitch);
    return static_cast<float*>(const_cast<void*>(data))[(matrix * stride) + within];
  }
};

bool is_supported(int data_type, int compute_type) {
  if (data_type == kRealFloat32) return compute_type == 68 || compute_type == 77;
  return (data_type == 2 || data_type == 14) && compute_type == 68;
}

void work_out(const stand_in::Gemm& gemm, float alpha, const Stack& a, const Stack& b, float beta,
              const Stack& c) {
  for (int matrix = 0; matrix < gemm.batch; ++matrix) {
    for (int row = 0; row < gemm.m; ++row) {
      for (int column = 0; column < gemm.n; ++column) {
        float sum = 0;
        for (int i = 0; i < gemm.k; ++i) sum += a.at(matrix, row, i) * b.at(matrix, i, column);
        float& result = c.at(matrix, row, column);
        result = (alpha * sum) + (beta == 0 ? 0 : beta * result);
      }
    }
  }
}

}  // namespace

stand_in::CublasState& stand_in::cublas_state() {
  static CublasState state;
  return state;
}

using stand_in::cublas_state;

// NOLINTBEGIN(readability-identifier-naming): these are cuBLAS's names.
extern "C" {

int cublasSetStream_v2(void* /*handle*/, void* stream) {
  cublas_state().stream = stream;
  cublas_state().workspace_bytes = 0;
  return 0;
}

int cublasSetWorkspace_v2(void* /*handle*/, void* workspace, size_t bytes) {
  if (reinterpret_cast<std::uintptr_t>(workspace) % 256 != 0) return kInvalidValue;
  cublas_state().workspace_bytes = bytes;
  return 0;
}

int cublasGemmStridedBatchedEx(void* handle, int a_operation, int b_operation, int m, int n, int k,
                               const void* alpha, const void* a_data, int a_type, int a_pitch,
                               long long a_stride, const void* b_data, int b_type, int b_pitch,
                               long long b_stride, const void* beta, void* c_data, int c_type,
                               int c_pitch, long long c_stride, int batch, int compute_type,
                               int /*algorithm*/) {
  const stand_in::CublasState& state = cublas_state();
  const Stack a{a_data, a_operation != 0, a_pitch, a_stride};
  const Stack b{b_data, b_operation != 0, b_pitch, b_stride};
  const Stack c{c_data, false, c_pitch, c_stride};
  if (handle == nullptr) return kNotInitialized;
  if (std::min({m, n, k, batch}) < 0) return kInvalidValue;
  if (!a.has_room_for(m, k) || !b.has_room_for(k, n) || !c.has_room_for(m, n)) return kInvalidValue;
  if (a_type != c_type || b_type != c_type || !is_supported(c_type, compute_type)) {
    return kNotSupported;
  }
  if (state.gemm_status != 0) return state.gemm_status;

  const stand_in::Gemm gemm{handle, a.transposed, b.transposed,         m, n, k, batch,
                            c_type, compute_type, state.workspace_bytes};
  if (state.on_gemm != nullptr) state.on_gemm(gemm, state.user);
  if (c_type == kRealFloat32 && 1LL * m * n * k * batch <= kMostMultiplications) {
    work_out(gemm, *static_cast<const float*>(alpha), a, b, *static_cast<const float*>(beta), c);
  }
  return 0;
}

int cublasGemmEx(void* handle, int a_operation, int b_operation, int m, int n, int k,
                 const void* alpha, const void* a_data, int a_type, int a_pitch, const void* b_data,
                 int b_type, int b_pitch, const void* beta, void* c_data, int c_type, int c_pitch,
                 int compute_type, int algorithm) {
  return cublasGemmStridedBatchedEx(handle, a_operation, b_operation, m, n, k, alpha, a_data,
                                    a_type, a_pitch, 0, b_data, b_type, b_pitch, 0, beta, c_data,
                                    c_type, c_pitch, 0, 1, compute_type, algorithm);
}
}
// NOLINTEND(readability-identifier-naming)
