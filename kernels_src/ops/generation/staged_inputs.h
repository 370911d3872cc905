// Brings a projection's inputs into shared memory one chunk at a time, and normalizes them on the
// way. Each warp has chunks of its own, so only the norm's statistics need the whole block.
#pragma once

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
    __shared__ float of_warp[2][kWarps][Rows];
    const int warps = static_cast<int>(blockDim.x / kWarp);
    const int own_row = min(this_lane(), projection_.rows - 1);
    const bool centres = projection_.norm.beta != nullptr;
    // One pass is accurate if it measures from a value near the mean.
    float shift = 0;
    if (centres) {
      const Packet sample = Packet::at(projection_.input, own_row * projection_.inputs);
      unrolled<kLanes>([&](int i) { shift += sample[i] * (1.0F / kLanes); });
    }

    float sums[kHeld] = {};
    float squares[kHeld] = {};
    const auto add = [&](int i, const Packet& packet, int chunk) {
      const float from = __shfl_sync(~0U, shift, row(i));
      float sum = sums[i];
      float square = squares[i];
      unrolled<kLanes>([&](int lane) {
        sum += packet[lane] - from;
        square += (packet[lane] - from) * (packet[lane] - from);
      });
      sums[i] = exists(chunk) ? sum : sums[i];
      squares[i] = exists(chunk) ? square : squares[i];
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
      const float sum = gpu::across_lanes(sums[i], 1, kPacketsInRow, gpu::Sum());
      const float square = gpu::across_lanes(squares[i], 1, kPacketsInRow, gpu::Sum());
      if (this_lane() % kPacketsInRow != 0) return;
      of_warp[0][warp][row(i)] = sum;
      of_warp[1][warp][row(i)] = square;
    });
    const float share = __fdividef(1, static_cast<float>(projection_.inputs));
    __syncthreads();

    float totals[2] = {};
    unrolled<kWarps>([&](int each) {
      unrolled<2>([&](int i) { totals[i] += each < warps ? of_warp[i][each][own_row] : 0; });
    });
    const float offset = centres ? totals[0] * share : 0;
    mean_ = shift + offset;
    scale_ = rsqrtf(fmaxf((totals[1] * share) - (offset * offset), 0) + projection_.norm.epsilon);
  }

  // Writes the chunk that was fetched last, with zeros past the end of the rows.
  __forceinline__ void stage(T* rows, int chunk) {
    if (normalizes()) {
      unrolled<kHeld>([&](int i) {
        const float mean = __shfl_sync(~0U, mean_, row(i));
        const float scale = __shfl_sync(~0U, scale_, row(i));
        held_[i] = gpu::packet_of<T, kLanes>([&](int lane) {
          return ((held_[i][lane] - mean) * scale * gamma_[lane]) + beta_[lane];
        });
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
  float mean_ = 0, scale_ = 0;  // Lane i has those of row i.
};

}  // namespace ds_jit::generation
