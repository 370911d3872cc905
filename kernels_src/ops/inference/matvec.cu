// Norm, product, bias and activation in one launch. Each block makes its own copy of the few input
// rows in shared memory, and then reads its share of the weight once. Blocks have kMatvecRows rows
// of threads, and every operand is packed.
#include "kernels_src/ops/inference/activations.h"
#include "kernels_src/ops/inference/norm.h"

namespace ds_jit::inference {

using gpu::kPacketsInFlight;
using gpu::kWarp;
using gpu::unrolled;

extern __shared__ uint4 scratch[];

__forceinline__ int this_thread() {
  return static_cast<int>((threadIdx.y * blockDim.x) + threadIdx.x);
}

// The block's copy of the input.
template <class T>
struct Staged {
  const T* values;
  int rows;
  int inputs;
};

template <class T>
__forceinline__ Staged<T> stage_input(const Matvec& matvec) {
  constexpr int kLanes = gpu::kLanesOf<T>;
  using Packet = gpu::Packet<T, kLanes>;
  const Normalization& source = matvec.source;
  const int64_t start = int64_t{threadIdx.y} * source.matrix.columns;
  const int width = threadIdx.y < source.matrix.rows ? source.matrix.columns : 0;
  const auto stage = [&](const Packet& values, int64_t index) {
    memcpy(&scratch[index / kLanes], &values, sizeof(values));
  };

  if (source.gamma != nullptr) {
    normalize_row<T, kLanes>(source, start, width, [&](auto&, const Packet& normed, int column) {
      stage(normed, start + column);
      if (blockIdx.x == 0) normed.store_at(source.output, start + column);
    });
  } else {
    const int columns = source.matrix.columns;
    const int count = static_cast<int>(source.matrix.rows) * columns;
    for (int index = this_thread() * kLanes; index < count; index += kMatvecThreads * kLanes) {
      if (matvec.gate == Activation::kNone) {
        stage(Packet::at(source.input, index), index);
      } else {
        const int value = index + (index / columns * columns);
        stage(gated<T, kLanes>(matvec.gate, Packet::at(source.input, value),
                               Packet::at(source.input, value + columns)),
              index);
      }
    }
  }
  __syncthreads();
  return {reinterpret_cast<const T*>(scratch), static_cast<int>(source.matrix.rows),
          source.matrix.columns};
}

template <class T>
__forceinline__ void finish(const Matvec& matvec, int row, int output, float total) {
  if (matvec.bias != nullptr) total += static_cast<const T*>(matvec.bias)[output];
  with_activation(matvec.activation, [&](const auto& activate) {
    static_cast<T*>(matvec.output)[(int64_t{row} * matvec.outputs) + output] = activate(total);
  });
}

// Loads packets at `first`, `first + step` and so on below `end`, a few at a time, and gives each
// to `use` with every row.
template <class Load, class Use>
__forceinline__ void stream_weight(int first, int step, int end, int rows, const Load& load,
                                   const Use& use) {
  for (; first < end; first += kPacketsInFlight * step) {
    decltype(load(0)) weights[kPacketsInFlight];
    const auto each = [&](const auto& body) {
      unrolled<kPacketsInFlight>([&](int i) {
        if (first + (i * step) < end) body(i, first + (i * step));
      });
    };
    each([&](int i, int input) { weights[i] = load(input); });
    unrolled<kMatvecRows>([&](int row) {
      if (row < rows) each([&](int i, int input) { use(weights[i], row, input); });
    });
  }
}

// For a weight of [in, out]: a block has a strip of columns, and its threads split the rows.
template <class T>
__global__ void __launch_bounds__(kMatvecThreads) matvec(const Matvec matvec) {
  constexpr int kLanes = gpu::kLanesOf<T>;
  using Packet = gpu::Packet<T, kLanes>;
  const Staged<T> staged = stage_input<T>(matvec);
  const int thread = this_thread();
  const int width = matvec.strip * kLanes;
  const int first = static_cast<int>(blockIdx.x) * width;
  const int column = (thread & (matvec.strip - 1)) * kLanes;

  float totals[kMatvecRows][kLanes] = {};
  stream_weight(
      thread / matvec.strip, kMatvecThreads / matvec.strip,
      first + column < matvec.outputs ? staged.inputs : 0, staged.rows,
      [&](int64_t input) {
        return Packet::at(matvec.weight, (input * matvec.outputs) + first + column);
      },
      [&](const Packet& weight, int row, int input) {
        const float value = staged.values[(row * staged.inputs) + input];
        unrolled<kLanes>([&](int lane) { totals[row][lane] += value * weight[lane]; });
      });

  __syncthreads();  // The warps' totals take the input's place.
  auto* of_warp = reinterpret_cast<float (*)[kMatvecRows][kMaxStripColumns]>(scratch);
  unrolled<kMatvecRows>([&](int row) {
    if (row >= staged.rows) return;
    for (int distance = matvec.strip; distance < kWarp; distance *= 2) {
      for (float& total : totals[row]) total += __shfl_xor_sync(~0U, total, distance);
    }
    if (thread % kWarp >= matvec.strip) return;
    unrolled<kLanes>(
        [&](int lane) { of_warp[thread / kWarp][row][column + lane] = totals[row][lane]; });
  });
  __syncthreads();

  const int row = static_cast<int>(threadIdx.y);
  const int own = static_cast<int>(threadIdx.x);
  if (row >= staged.rows || own >= width || first + own >= matvec.outputs) return;
  float total = 0;
  unrolled<kMatvecWarps>([&](int warp) { total += of_warp[warp][row][own]; });
  finish<T>(matvec, row, first + own, total);
}

// For a weight of [out, in]: a warp has one of its rows.
template <class T, class Weight>
__global__ void __launch_bounds__(kMatvecThreads) matvec_transposed(const Matvec matvec) {
  constexpr int kLanes = gpu::kLanesOf<T>;
  using Packet = gpu::Packet<Weight, kLanes>;
  const Staged<T> staged = stage_input<T>(matvec);
  const int lane = this_thread() % kWarp;
  const int output = (static_cast<int>(blockIdx.x) * kMatvecWarps) + (this_thread() / kWarp);
  if (output >= matvec.outputs) return;

  float totals[kMatvecRows] = {};
  stream_weight(
      lane * kLanes, kWarp * kLanes, staged.inputs, staged.rows,
      [&](int input) {
        return Packet::at(matvec.weight, (int64_t{output} * staged.inputs) + input);
      },
      [&](const Packet& weight, int row, int input) {
        const auto values =
            gpu::Packet<T, kLanes>::at(staged.values, (row * staged.inputs) + input);
        unrolled<kLanes>([&](int i) { totals[row] += values[i] * static_cast<float>(weight[i]); });
      });

  float own = 0;
  unrolled<kMatvecRows>([&](int row) {
    const float total = gpu::across_lanes(totals[row], 1, kWarp, gpu::Sum());
    if (row == lane) own = total;
  });
  if (matvec.scales != nullptr) own *= matvec.scales[output / matvec.outputs_per_scale];
  if (lane < staged.rows) finish<T>(matvec, lane, output, own);
}

}  // namespace ds_jit::inference
