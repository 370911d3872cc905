// Brings a projection's inputs into shared memory one chunk at a time, and normalizes them on the
// way. Each warp has chunks of its own, so only the norm's statistics need the whole block.
#pragma once

#include "kernels_src/ops/generation/weight_tile.h"

namespace ds_jit::generation {

struct Moments {
  float mean, scale;
};

// Lane i gets the moments of row i. All threads of the block must call this.
template <class T, int Rows>
__forceinline__ Moments moments_of_rows(const Projection& projection) {
  constexpr int kLanes = gpu::kLanesOf<T>;
  using Packet = gpu::Packet<T, kLanes>;
  __shared__ float sums[2][Rows][kWarps];
  __shared__ float shifts[Rows];
  const int warps = static_cast<int>(blockDim.x / kWarp);
  const int parts = max(warps / Rows, 1);
  const bool centres = projection.norm.beta != nullptr;

  for (int task = static_cast<int>(threadIdx.x / kWarp); task < projection.rows * parts;
       task += warps) {
    const int row = task / parts;
    const int part = task % parts;
    const T* values = static_cast<const T*>(projection.input) + (row * projection.inputs);
    // One pass is accurate if it measures from a value near the mean.
    const Packet sample = Packet::at(values, 0);
    float shift = 0;
    unrolled<kLanes>([&](int i) { shift += sample[i]; });
    shift = centres ? shift / kLanes : 0;
    float sum = 0;
    float squares = 0;
#pragma unroll 2
    for (int column = ((part * kWarp) + this_lane()) * kLanes; column < projection.inputs;
         column += parts * kWarp * kLanes) {
      const Packet packet = Packet::at(values, column);
      unrolled<kLanes>([&](int i) {
        sum += packet[i] - shift;
        squares += (packet[i] - shift) * (packet[i] - shift);
      });
    }
    sum = gpu::across_lanes(sum, 1, kWarp, gpu::Sum());
    squares = gpu::across_lanes(squares, 1, kWarp, gpu::Sum());
    if (this_lane() != 0) continue;
    sums[0][row][part] = sum;
    sums[1][row][part] = squares;
    if (part == 0) shifts[row] = shift;
  }
  __syncthreads();

  const int row = min(this_lane(), projection.rows - 1);
  float sum = 0;
  float squares = 0;
  unrolled<(kWarps + Rows - 1) / Rows>([&](int part) {
    if (part >= parts) return;
    sum += sums[0][row][part];
    squares += sums[1][row][part];
  });
  const float share = __fdividef(1, static_cast<float>(projection.inputs));
  const float offset = centres ? sum * share : 0;
  const float variance = fmaxf((squares * share) - (offset * offset), 0);
  return {shifts[row] + offset, rsqrtf(variance + projection.norm.epsilon)};
}

template <class T, int Rows>
class StagedInputs {
  static constexpr int kLanes = gpu::kLanesOf<T>;
  using Packet = gpu::Packet<T, kLanes>;

 public:
  static constexpr int kChunk = kStepsInChunk<Rows> * kStepInputs<T>;
  static constexpr int kPitch = kChunk + kStepInputs<T>;  // Adjacent rows get different banks.

  __forceinline__ explicit StagedInputs(const Projection& projection) : projection_(projection) {}

  __forceinline__ void fetch_norm(int chunk) {
    const NormWeights& norm = projection_.norm;
    if (norm.gamma == nullptr || column(chunk) >= projection_.inputs) return;
    gamma_ = Packet::at(norm.gamma, column(chunk));
    if (norm.beta != nullptr) beta_ = Packet::at(norm.beta, column(chunk));
  }

  __forceinline__ void fetch(int chunk) {
    unrolled<kHeld>([&](int i) {
      if (row(i) >= projection_.rows || column(chunk) >= projection_.inputs) return;
      held_[i] = Packet::at(projection_.input, (row(i) * projection_.inputs) + column(chunk));
    });
  }

  // Writes what was fetched last.
  __forceinline__ void stage(T* rows, const Moments& of_lane) const {
    unrolled<kHeld>([&](int i) {
      Packet packet = held_[i];
      if (projection_.norm.gamma != nullptr) {
        const float mean = __shfl_sync(~0U, of_lane.mean, row(i));
        const float scale = __shfl_sync(~0U, of_lane.scale, row(i));
        packet = gpu::packet_of<T, kLanes>([&](int lane) {
          return ((held_[i][lane] - mean) * scale * gamma_[lane]) + beta_[lane];
        });
      }
      uint4 bits;
      memcpy(&bits, &packet, sizeof(bits));
      *reinterpret_cast<uint4*>(rows + (row(i) * kPitch) + column(0)) = bits;
    });
  }

 private:
  static constexpr int kPacketsInRow = kChunk / kLanes;
  static constexpr int kRowsAtOnce = kWarp / kPacketsInRow;
  static constexpr int kHeld = Rows / kRowsAtOnce;

  static __forceinline__ int row(int i) {
    return (i * kRowsAtOnce) + (this_lane() / kPacketsInRow);
  }
  static __forceinline__ int column(int chunk) {
    return (chunk * kChunk) + (this_lane() % kPacketsInRow * kLanes);
  }

  const Projection& projection_;
  Packet held_[kHeld] = {};
  Packet gamma_ = {};
  Packet beta_ = {};
};

}  // namespace ds_jit::generation
