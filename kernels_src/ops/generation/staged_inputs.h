// Brings a projection's inputs into shared memory one chunk at a time, and normalizes them on the
// way. Each warp has chunks of its own, so only the norm's statistics need the whole block.
#pragma once

#include "kernels_src/ops/generation/row_moments.h"
#include "kernels_src/ops/generation/weight_tile.h"

namespace ds_jit::generation {

template <class T, int Rows>
class StagedInputs {
  static constexpr int kLanes = gpu::kLanesOf<T>;
  using Packet = gpu::Packet<T, kLanes>;

 public:
  static constexpr int kChunk = kStepsInChunk<Rows> * kStepInputs<T>;
  static constexpr int kPitch = kChunk + kStepInputs<T>;  // Adjacent rows get different banks.

  __forceinline__ explicit StagedInputs(const Projection& projection) : projection_(projection) {}

  [[nodiscard]] __forceinline__ bool normalizes() const {
    return Rows < kMaxRows && projection_.norm.gamma != nullptr;
  }

  __forceinline__ void fetch_norm(int chunk) {
    if (!normalizes()) return;
    const NormWeights& norm = projection_.norm;
    gamma_ = Packet::at(norm.gamma, existing_column(chunk));
    if (norm.beta != nullptr) beta_ = Packet::at(norm.beta, existing_column(chunk));
  }

  // Rows that do not exist repeat the last one, which is quicker than leaving them out.
  __forceinline__ void fetch(int chunk) {
    unrolled<kHeld>([&](int i) {
      const int start = min(row(i), projection_.rows - 1) * projection_.inputs;
      held_[i] = Packet::at(projection_.input, start + existing_column(chunk));
    });
  }

  // Finds each row's mean and scale for the norm. All threads of the block must call this, and
  // each warp must have fetched its first chunk, which it still holds afterwards.
  __forceinline__ void measure_rows(int warp) {
    __shared__ Moments of_warps[Rows][kWarps];
    const int warps = static_cast<int>(blockDim.x / kWarp);
    const int own_row = min(this_lane(), projection_.rows - 1);
    const float origin =
        origin_of_row<T>(projection_.norm, projection_.input, own_row * projection_.inputs);
    Moments moments[kHeld] = {};
    const auto add = [&](int i, const Packet& packet, int chunk) {
      Moments more = moments[i];
      more.add<T>(packet, __shfl_sync(~0U, origin, row(i)));
      moments[i] = exists(chunk) ? more : moments[i];
    };
    unrolled<kHeld>([&](int i) { add(i, held_[i], warp); });
    if ((warp + warps) * kChunk < projection_.inputs) {
#pragma unroll 1
      for (int chunk = warp + warps; chunk * kChunk < projection_.inputs; chunk += warps) {
        fetch(chunk);
        unrolled<kHeld>([&](int i) { add(i, held_[i], chunk); });
      }
      fetch(warp);
    }
    unrolled<kHeld>([&](int i) {
      const Moments total = moments[i].template across_lanes<kPacketsInRow>();
      if (this_lane() % kPacketsInRow == 0) of_warps[row(i)][warp] = total;
    });
    __syncthreads();
    scale_ = RowScale::of(projection_.norm, Moments::across_warps(of_warps[own_row]), origin,
                          projection_.inputs);
  }

  // Writes the chunk that was fetched last, with zeros past the end of the rows.
  __forceinline__ void stage(T* rows, int chunk) {
    if (normalizes()) {
      unrolled<kHeld>([&](int i) {
        const RowScale scale{__shfl_sync(~0U, scale_.mean, row(i)),
                             __shfl_sync(~0U, scale_.scale, row(i))};
        held_[i] = scale.apply(held_[i], gamma_, beta_);
      });
    }
    unrolled<kHeld>([&](int i) {
      uint4 bits;
      memcpy(&bits, &held_[i], sizeof(bits));
      *reinterpret_cast<uint4*>(rows + (row(i) * kPitch) + column(0)) =
          exists(chunk) ? bits : uint4{};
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

  [[nodiscard]] __forceinline__ bool exists(int chunk) const {
    return column(chunk) < projection_.inputs;
  }
  [[nodiscard]] __forceinline__ int existing_column(int chunk) const {
    return min(column(chunk), projection_.inputs - kLanes);
  }

  const Projection& projection_;
  Packet held_[kHeld];
  Packet gamma_ = {};
  Packet beta_ = {};
  RowScale scale_ = {};  // Lane i has that of row i.
};

}  // namespace ds_jit::generation
