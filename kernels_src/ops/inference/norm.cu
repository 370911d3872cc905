#include "kernels_src/ops/inference/norm.h"

namespace ds_jit::inference {

template <class T, int Lanes>
__forceinline__ void normalize_this_row(const Normalization& norm) {
  const int64_t start = gpu::this_row() * norm.matrix.columns;
  const auto store = [&](const auto& sum, const auto& normed, int column) {
    if (norm.sum != nullptr) sum.store_at(norm.sum, start + column);
    normed.store_at(norm.output, start + column);
  };
  normalize_row<T, Lanes>(norm, start, gpu::this_width(norm.matrix), store);
}

template <class T>
__global__ void __launch_bounds__(gpu::kMaxRowThreads, 2) normalize(const Normalization norm) {
  norm.matrix.packed ? normalize_this_row<T, gpu::kLanesOf<T>>(norm)
                     : normalize_this_row<T, 1>(norm);
}

}  // namespace ds_jit::inference
