// Normalizes one row of a token's batch in each block.
#include "kernels_src/common/rows.h"
#include "kernels_src/ops/generation/arguments.h"
#include "kernels_src/ops/generation/overlap.h"

namespace ds_jit::generation {

template <class T>
__global__ void __launch_bounds__(gpu::kMaxRowThreads) normalize_rows(const RowNorm rows) {
  constexpr int kLanes = gpu::kLanesOf<T>;
  using Packet = gpu::Packet<T, kLanes>;
  const NormWeights& norm = rows.norm;
  const int own_column = static_cast<int>(threadIdx.x) * kLanes;
  const auto weights_at = [&](const void* weights, int column) {
    return weights != nullptr && column < rows.columns ? Packet::at(weights, column) : Packet{};
  };
  let_next_kernel_start();
  const Packet first_gamma = weights_at(norm.gamma, own_column);
  const Packet first_beta = weights_at(norm.beta, own_column);
  wait_for_previous_kernel();

  const int64_t start = int64_t{blockIdx.x} * rows.columns;
  const auto row = gpu::hold_row<T, kLanes>(rows.input, start, rows.columns);
  const auto mean_of = [&](const auto& term) {
    float sum = 0;
    row.each_value([&](float value) { sum += term(value); });
    return __fdividef(gpu::across_row(sum, gpu::Sum()), static_cast<float>(rows.columns));
  };
  const float mean = norm.beta != nullptr ? mean_of([](float value) { return value; }) : 0;
  const float variance = mean_of([&](float value) { return (value - mean) * (value - mean); });
  const float scale = rsqrtf(variance + norm.epsilon);
  row.each([&](const Packet& packet, int column) {
    const Packet gamma = column == own_column ? first_gamma : weights_at(norm.gamma, column);
    const Packet beta = column == own_column ? first_beta : weights_at(norm.beta, column);
    Packet::of([&](int i) {
      return ((packet[i] - mean) * scale * gamma[i]) + beta[i];
    }).store_at(rows.output, start + column);
  });
}

}  // namespace ds_jit::generation
