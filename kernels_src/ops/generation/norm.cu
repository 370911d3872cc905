// Normalizes one row of a token's batch in each block. The projection after it is waiting, so it
// has only one barrier, and a thread keeps its first packet, which is usually its only one.
#include "kernels_src/common/overlap.h"
#include "kernels_src/common/warp.h"
#include "kernels_src/ops/generation/row_moments.h"

namespace ds_jit::generation {

template <class T>
__global__ void __launch_bounds__(gpu::kMaxRowThreads) normalize_rows(const RowNorm rows) {
  constexpr int kLanes = gpu::kLanesOf<T>;
  using Packet = gpu::Packet<T, kLanes>;
  __shared__ Moments of_warps[gpu::kMaxRowThreads / gpu::kWarp];
  const NormWeights& norm = rows.norm;
  const int start = static_cast<int>(blockIdx.x) * rows.columns;
  const int first = static_cast<int>(threadIdx.x) * kLanes;
  const int stride = static_cast<int>(blockDim.x) * kLanes;
  const auto packet_at = [&](const void* data, int column) {
    return data != nullptr && column < rows.columns ? Packet::at(data, column) : Packet{};
  };
  const auto each_later_column = [&](const auto& visit) {
#pragma unroll 1
    for (int column = first + stride; column < rows.columns; column += stride) visit(column);
  };
  gpu::let_next_kernel_start();
  const Packet gamma = packet_at(norm.gamma, first);
  const Packet beta = packet_at(norm.beta, first);

  gpu::wait_for_previous_kernel();
  const T* row = static_cast<const T*>(rows.input) + start;
  const Packet values = packet_at(row, first);
  gpu::issue_loads_here();
  const float origin = origin_of_row<T>(norm, row, 0);
  Moments own{};
  if (first < rows.columns) own.add<T>(values, origin);
  each_later_column([&](int column) { own.add<T>(Packet::at(row, column), origin); });
  own = own.across_lanes<gpu::kWarp>();
  if (gpu::this_lane() == 0) of_warps[threadIdx.x / gpu::kWarp] = own;
  __syncthreads();

  const auto scale = RowScale::of(norm, Moments::across_warps(of_warps), origin, rows.columns);
  if (first < rows.columns) scale.apply(values, gamma, beta).store_at(rows.output, start + first);
  each_later_column([&](int column) {
    scale
        .apply(Packet::at(row, column), Packet::at(norm.gamma, column),
               packet_at(norm.beta, column))
        .store_at(rows.output, start + column);
  });
}

}  // namespace ds_jit::generation
