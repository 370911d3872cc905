// A token's matrix products, each fused with the norm before it and with the bias, activation and
// residual after it. Their time is that of reading the weights, so a block asks for its first
// weights before the previous kernel has ended, and asks for more as soon as it has used any.
#include "kernels_src/ops/generation/arrivals.h"
#include "kernels_src/ops/generation/overlap.h"
#include "kernels_src/ops/generation/staged_inputs.h"
#include "kernels_src/ops/inference/activations.h"

namespace ds_jit::generation {

// The matrix that this block reads, and the first of its outputs there.
struct TilePlace {
  __forceinline__ explicit TilePlace(const Projection& projection)
      : matrix(projection.matrices[0]),
        outputs(projection.gated ? kTileOutputs / 2 : kTileOutputs),
        first(static_cast<int>(blockIdx.x) * outputs) {
    unrolled<kMaxMatrices - 1>([&](int passed) {
      if (first < matrix.outputs) return;
      first -= matrix.outputs;
      matrix = projection.matrices[passed + 1];
    });
  }

  Projection::Matrix matrix;
  int outputs, first;
};

// A gated tile has 8 outputs in its first half, and their gates in its second.
template <class T, bool InputMajor>
__forceinline__ auto tile_at(const TilePlace& place, const Projection& projection) {
  const T* weight = static_cast<const T*>(place.matrix.weight);
  if constexpr (InputMajor) {
    return InputMajorTile<T>(weight + place.first, place.matrix.outputs);
  } else {
    const int64_t start = int64_t{place.first} * projection.inputs;
    const T* second = projection.gated ? static_cast<const T*>(projection.matrices[1].weight)
                                       : weight + (int64_t{kTileOutputs / 2} * projection.inputs);
    return OutputMajorTile<T>(weight + start, second + start, projection.inputs);
  }
}

// Returns true in the tile's last block, where `value` becomes the sum over all of its blocks.
__forceinline__ bool merge_splits(const Projection& projection, bool has_value, float& value) {
  const auto partial = [&](unsigned split) {
    return &projection.partials[(((blockIdx.x * gridDim.y) + split) * kThreads) + threadIdx.x];
  };
  if (has_value) *partial(blockIdx.y) = value;
  if (!is_last_of(static_cast<int>(gridDim.y), &projection.arrivals[blockIdx.x])) return false;
  value = 0;
  unrolled<kMaxInputSplits>([&](unsigned split) {
    if (has_value && split < gridDim.y) value += __ldcg(partial(split));
  });
  return true;
}

template <class T>
__forceinline__ float activated(const Projection& projection, float value, float gate) {
  if (projection.gated) {
    using Single = gpu::Packet<float, 1>;
    return inference::gated<float, 1>(projection.activation, Single{{value}}, Single{{gate}})[0];
  }
  inference::with_activation(projection.activation,
                             [&](const auto& activate) { value = activate(value); });
  return value;
}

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

  let_next_kernel_start();
  const TilePlace place(projection);
  auto tile = tile_at<T, InputMajor != 0>(place, projection);
  Fragment weights[kSteps] = {};
  const auto fetch_weights = [&](int chunk, int i) {
    if ((chunk * kSteps) + i < steps) tile.load(weights[i], (chunk * kSteps) + i);
  };
  Inputs inputs(projection);
  inputs.fetch_norm(first_chunk);
  // At the end, each of the first threads finishes one output of one row.
  const int row = static_cast<int>(threadIdx.x / kTileOutputs);
  const int column = static_cast<int>(threadIdx.x % kTileOutputs);
  const bool finishes = row < projection.rows && column < place.outputs;
  const int index =
      (row * projection.outputs) + (static_cast<int>(blockIdx.x) * place.outputs) + column;
  const auto or_zero = [&](const void* data, int at) {
    return finishes && data != nullptr ? static_cast<const T*>(data)[at] : T{};
  };
  const T bias = or_zero(place.matrix.bias, place.first + column);
  unrolled<kSteps>([&](int i) { fetch_weights(first_chunk, i); });
  const auto arrange = [&] { unrolled<kSteps>([&](int i) { tile.arrange(weights[i]); }); };
  if (first_chunk * kSteps < steps) arrange();

  wait_for_previous_kernel();
  inputs.fetch(first_chunk);
  const T residual = or_zero(projection.residual, index);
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
  __syncthreads();

  float value = 0;
  float gate = 0;
  unrolled<kWarps>([&](int each) {
    if (!finishes || each >= warps) return;
    const auto* totals = reinterpret_cast<const float*>(staging[each]);
    value += totals[threadIdx.x];
    gate += totals[threadIdx.x | (kTileOutputs / 2)];
  });
  if (gridDim.y > 1 && !merge_splits(projection, finishes, value)) return;
  if (!finishes) return;
  static_cast<T*>(projection.output)[index] =
      activated<T>(projection, value + bias, gate) + residual;
}

}  // namespace ds_jit::generation
