// A token's matrix products, each fused with the norm before it and with the bias, activation and
// residual after it. Their time is that of reading the weights, so a block asks for its first
// weights before the previous kernel has ended, and asks for more as soon as it has used any.
#include "kernels_src/common/overlap.h"
#include "kernels_src/ops/generation/block_outputs.h"
#include "kernels_src/ops/generation/staged_inputs.h"

namespace ds_jit::generation {

// Two blocks fit in a multiprocessor, so that one can be the next kernel's. Without tensor cores,
// the sums of many rows leave no room for that.
template <class T, int InputMajor, int Rows>
__global__ void __launch_bounds__(kThreads, Rows < kMaxRows || kHasTensorCores<T> ? 2 : 1)
    project(const Projection projection) {
  using Inputs = StagedInputs<T, Rows>;
  constexpr int kSteps = kStepsInChunk<Rows>;
  // Each warp's inputs, and at the end its totals.
  __shared__ uint4 staging[kWarps][Rows * Inputs::kPitch / gpu::kLanesOf<T>];
  const int warp = this_warp();
  const int warps = static_cast<int>(blockDim.x / kWarp);
  const int first_chunk = (static_cast<int>(blockIdx.y) * warps) + warp;
  const int stride = warps * static_cast<int>(gridDim.y);
  const int steps = projection.inputs / kStepInputs<T>;
  T* staged = reinterpret_cast<T*>(staging[warp]);

  gpu::let_next_kernel_start();
  BlockOutputs<T, InputMajor != 0, 1> outputs(projection);
  auto tile = outputs.weights();
  Fragment weights[kSteps] = {};
  const auto fetch_weights = [&](int chunk, int i) {
    if ((chunk * kSteps) + i < steps) tile.load(&weights[i], (chunk * kSteps) + i);
  };
  Inputs inputs(projection);
  inputs.fetch_norm(first_chunk);
  outputs.fetch_bias();
  unrolled<kSteps>([&](int i) { fetch_weights(first_chunk, i); });
  const auto arrange = [&] { unrolled<kSteps>([&](int i) { tile.arrange(weights[i]); }); };
  if (first_chunk * kSteps < steps) arrange();

  gpu::wait_for_previous_kernel();
  inputs.fetch(first_chunk);
  outputs.fetch_residuals();
  if (inputs.normalizes()) inputs.measure_rows(warp);
  auto sums = empty_sums<T, decltype(tile), Rows>();
#pragma unroll 1
  for (int chunk = first_chunk; chunk * kSteps < steps; chunk += stride) {
    inputs.stage(staged, chunk);
    __syncwarp();
    const bool has_more = (chunk + stride) * kSteps < steps;
    if (has_more) {
      inputs.fetch_norm(chunk + stride);
      inputs.fetch(chunk + stride);
    }
    unrolled<kSteps>([&](int i) {
      sums.add(weights[i], staged + (i * kStepInputs<T>), Inputs::kPitch);
      fetch_weights(chunk + stride, i);
    });
    __syncwarp();
    if (has_more) arrange();
  }
  sums.write(reinterpret_cast<float*>(staged));
  outputs.finish(warps, [&](int each) { return reinterpret_cast<const float*>(staging[each]); });
}

}  // namespace ds_jit::generation
