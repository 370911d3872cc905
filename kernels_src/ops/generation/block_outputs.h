// Finds a block's tiles in a projection's matrices, and turns its warps' totals into their outputs.
#pragma once

#include "kernels_src/ops/generation/arrivals.h"
#include "kernels_src/ops/generation/weight_tile.h"
#include "kernels_src/ops/inference/activations.h"

namespace ds_jit::generation {

// A block has `Tiles` tiles. With a gate, their first half has outputs and their second the gates.
// Each of the block's first threads finishes one column, in one row for each tile.
template <class T, bool InputMajor, int Tiles>
class BlockOutputs {
  static constexpr int kColumns = Tiles * kTileOutputs;

 public:
  __forceinline__ explicit BlockOutputs(const Projection& projection)
      : projection_(projection),
        matrix_(projection.matrices[0]),
        count_(projection.gated ? kColumns / 2 : kColumns),
        first_(static_cast<int>(blockIdx.x) * count_) {
    unrolled<kMaxMatrices - 1>([&](int passed) {
      if (first_ < matrix_.outputs) return;
      first_ -= matrix_.outputs;
      matrix_ = projection.matrices[passed + 1];
    });
  }

  [[nodiscard]] __forceinline__ auto weights() const {
    const T* weight = static_cast<const T*>(matrix_.weight);
    if constexpr (InputMajor) {
      return InputMajorTiles<T, Tiles>(weight + first_, matrix_.outputs);
    } else {
      const int pitch = projection_.inputs;
      const int64_t start = int64_t{first_} * pitch;
      const T* second = projection_.gated ? static_cast<const T*>(projection_.matrices[1].weight)
                                          : weight + (int64_t{kColumns / 2} * pitch);
      return OutputMajorTiles<T, Tiles>(weight + start, second + start, pitch);
    }
  }

  __forceinline__ void fetch_bias() { bias_ = or_zero(0, matrix_.bias, first_ + column()); }

  __forceinline__ void fetch_residuals() {
    unrolled<Tiles>([&](int i) { residuals_[i] = or_zero(i, projection_.residual, index(i)); });
  }

  // All threads of the block must call this. `totals_of` gives what a warp's sums wrote.
  template <class Totals>
  __forceinline__ void finish(int warps, const Totals& totals_of) const {
    __syncthreads();
    float values[Tiles] = {};
    float gates[Tiles] = {};
    unrolled<kWarps>([&](int warp) {
      if (!finishes(0) || warp >= warps) return;
      unrolled<Tiles>([&](int i) {
        const float* totals = totals_of(warp) + (row(i) * decltype(weights())::kTotalsPitch);
        values[i] += totals[column()];
        if constexpr (!InputMajor) gates[i] += totals[column() | (kColumns / 2)];
      });
    });
    if (gridDim.y > 1 && !merge_splits(values)) return;
    unrolled<Tiles>([&](int i) {
      if (!finishes(i)) return;
      static_cast<T*>(projection_.output)[index(i)] =
          activated(values[i] + bias_, gates[i]) + residuals_[i];
    });
  }

 private:
  static __forceinline__ int column() { return static_cast<int>(threadIdx.x % kColumns); }
  static __forceinline__ int row(int i) {
    return static_cast<int>(threadIdx.x / kColumns) + (i * (kThreads / kColumns));
  }

  [[nodiscard]] __forceinline__ bool finishes(int i) const {
    return row(i) < projection_.rows && column() < count_;
  }
  [[nodiscard]] __forceinline__ int index(int i) const {
    return (row(i) * projection_.outputs) + (static_cast<int>(blockIdx.x) * count_) + column();
  }
  [[nodiscard]] __forceinline__ T or_zero(int i, const void* data, int at) const {
    return finishes(i) && data != nullptr ? static_cast<const T*>(data)[at] : T{};
  }

  // Returns true in the tiles' last block, where `values` become the sums over all of their blocks.
  __forceinline__ bool merge_splits(float (&values)[Tiles]) const {
    const auto partial = [&](unsigned split, int i) {
      const unsigned block = (blockIdx.x * gridDim.y) + split;
      return &projection_.partials[(((block * Tiles) + i) * kThreads) + threadIdx.x];
    };
    if (finishes(0)) unrolled<Tiles>([&](int i) { *partial(blockIdx.y, i) = values[i]; });
    if (!is_last_of(static_cast<int>(gridDim.y), &projection_.arrivals[blockIdx.x])) return false;
    unrolled<Tiles>([&](int i) {
      values[i] = 0;
      unrolled<kMaxInputSplits>([&](unsigned split) {
        if (finishes(0) && split < gridDim.y) values[i] += __ldcg(partial(split, i));
      });
    });
    return true;
  }

  [[nodiscard]] __forceinline__ float activated(float value, float gate) const {
    if (!InputMajor && projection_.gated) {
      using Single = gpu::Packet<float, 1>;
      return inference::gated<float, 1>(projection_.activation, Single{{value}}, Single{{gate}})[0];
    }
    inference::with_activation(projection_.activation,
                               [&](const auto& activate) { value = activate(value); });
    return value;
  }

  const Projection& projection_;
  Projection::Matrix matrix_;
  int count_, first_;  // The first counts from the start of that matrix.
  T bias_ = {};
  T residuals_[Tiles] = {};
};

}  // namespace ds_jit::generation
