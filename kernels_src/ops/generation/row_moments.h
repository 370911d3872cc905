// Finds a norm's mean and scale in one pass over a row.
#pragma once

#include "kernels_src/common/packet.h"
#include "kernels_src/common/rows.h"
#include "kernels_src/ops/generation/arguments.h"

namespace ds_jit::generation {

// One pass is accurate if it measures from a value near the mean.
template <class T>
__forceinline__ float origin_of_row(const NormWeights& norm, const void* data, int start) {
  constexpr int kLanes = gpu::kLanesOf<T>;
  float origin = 0;
  if (norm.beta != nullptr) {
    const auto sample = gpu::Packet<T, kLanes>::at(data, start);
    gpu::unrolled<kLanes>([&](int i) { origin += sample[i] * (1.0F / kLanes); });
  }
  return origin;
}

// The sums of the elements' distances from the origin, and of their squares.
struct Moments {
  template <class T>
  __forceinline__ void add(const gpu::Packet<T, gpu::kLanesOf<T>>& packet, float origin) {
    gpu::unrolled<gpu::kLanesOf<T>>([&](int i) {
      sum += packet[i] - origin;
      squares += (packet[i] - origin) * (packet[i] - origin);
    });
  }

  template <int Lanes>
  [[nodiscard]] __forceinline__ Moments across_lanes() const {
    return {gpu::across_lanes(sum, 1, Lanes, gpu::Sum()),
            gpu::across_lanes(squares, 1, Lanes, gpu::Sum())};
  }

  template <int MostWarps>
  static __forceinline__ Moments across_warps(const Moments (&of_warps)[MostWarps]) {
    Moments total{};
    gpu::unrolled<MostWarps>([&](unsigned warp) {
      const Moments part = warp < blockDim.x / gpu::kWarp ? of_warps[warp] : Moments{};
      total.sum += part.sum;
      total.squares += part.squares;
    });
    return total;
  }

  float sum, squares;
};

struct RowScale {
  static __forceinline__ RowScale of(const NormWeights& norm, const Moments& moments, float origin,
                                     int columns) {
    const float share = __fdividef(1, static_cast<float>(columns));
    const float offset = norm.beta != nullptr ? moments.sum * share : 0;
    const float variance = fmaxf((moments.squares * share) - (offset * offset), 0);
    return {origin + offset, rsqrtf(variance + norm.epsilon)};
  }

  template <class Packet>
  [[nodiscard]] __forceinline__ Packet apply(const Packet& values, const Packet& gamma,
                                             const Packet& beta) const {
    return Packet::of([&](int i) { return ((values[i] - mean) * scale * gamma[i]) + beta[i]; });
  }

  float mean, scale;
};

}  // namespace ds_jit::generation
