// A large batch's product with a matrix that is small enough to be held whole in the GPU's
// registers.
//
// A warp has one chunk. With two tiles for each block, the inputs are read half as often, and the
// blocks leave room for the next kernel's, which can then fetch their weights early.
#include "kernels_src/common/overlap.h"
#include "kernels_src/ops/generation/block_outputs.h"

namespace ds_jit::generation {

template <class T, int InputMajor, int Tiles>
__global__ void __launch_bounds__(kThreads, 2) project_held(const Projection projection) {
  constexpr int kSteps = kStepsInChunk<kMaxRows>;
  const int warp = this_warp();
  const int first_step = ((static_cast<int>(blockIdx.y) * kWarps) + warp) * kSteps;
  const int steps = projection.inputs / kStepInputs<T>;

  gpu::let_next_kernel_start();
  BlockOutputs<T, InputMajor != 0, Tiles> outputs(projection);
  outputs.fetch_bias();
  gpu::issue_loads_here();
  auto tiles = outputs.weights();
  Fragment weights[kSteps][Tiles] = {};
  unrolled<kSteps>([&](int i) {
    if (first_step + i < steps) tiles.load(weights[i], first_step + i);
  });
  const auto arrange = [&](int i) { tiles.arrange(weights[i / Tiles][i % Tiles]); };
  // Without the condition, the compiler would put this off until after the wait.
  if (first_step < steps) unrolled<Tiles * kSteps>(arrange);

  gpu::wait_for_previous_kernel();
  using Sums = TensorCoreSums<T, decltype(tiles), kMaxRows>;
  typename Sums::Inputs inputs[kSteps];
  // Rows and steps that do not exist repeat the last one, which is quicker than leaving them out.
  unrolled<kSteps>([&](int i) {
    const int column = min(first_step + i, steps - 1) * kStepInputs<T>;
    inputs[i] = Sums::read([&](int row) {
      const int start = min(row, projection.rows - 1) * projection.inputs;
      return static_cast<const T*>(projection.input) + (start + column);
    });
  });
  outputs.fetch_residuals();
  gpu::issue_loads_here();
  Sums sums[Tiles];
  unrolled<kSteps>([&](int i) {
    if (first_step + i >= steps) return;
    unrolled<Tiles>([&](int tile) { sums[tile].add(weights[i][tile], inputs[i]); });
  });
  __shared__ float totals[kWarps][kMaxRows * decltype(tiles)::kTotalsPitch];
  unrolled<Tiles>([&](int tile) { sums[tile].write(totals[warp], tile); });
  outputs.finish(kWarps, [&](int each) { return totals[each]; });
}

}  // namespace ds_jit::generation
