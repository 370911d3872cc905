#include "kernels_src/common/packet.h"
#include "kernels_src/ops/optimizers/rounding.h"
#include "kernels_src/ops/optimizers/rules.h"
#include "kernels_src/ops/optimizers/tensor_table.h"

namespace ds_jit::optimizers {

using gpu::Elements;

constexpr int kThreads = kLambThreads;
constexpr int kLanes = 4;
constexpr int kWarp = 32;

__forceinline__ void add(SquaredNorms& sums, SquaredNorms more) {
  sums.of_weights += more.of_weights;
  sums.of_update += more.of_update;
}

__forceinline__ SquaredNorms sum_over_warp(SquaredNorms sums) {
#pragma unroll
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    add(sums, {__shfl_xor_sync(~0U, sums.of_weights, distance),
               __shfl_xor_sync(~0U, sums.of_update, distance)});
  }
  return sums;
}

// The order is fixed, so replicas of a model stay identical.
__forceinline__ SquaredNorms sum_over_block(SquaredNorms sums) {
  __shared__ SquaredNorms of_warps[kThreads / kWarp];
  sums = sum_over_warp(sums);
  if (threadIdx.x % kWarp == 0) of_warps[threadIdx.x / kWarp] = sums;
  __syncthreads();
  sums = {};
#pragma unroll
  for (const SquaredNorms& of_warp : of_warps) add(sums, of_warp);
  return sums;
}

__forceinline__ SquaredNorms norms_of_row(const LambTable& table, int row,
                                          const SquaredNorms* norms) {
  SquaredNorms sums{};
  const int first = table.first_index[row] + static_cast<int>(threadIdx.x);
  for (int i = first; i < table.first_index[row + 1]; i += kThreads) add(sums, norms[i]);
  return sum_over_block(sums);
}

template <int Lanes>
struct Width {
  static constexpr int kLanes = Lanes;
};

template <class Gradient, class T>
struct Share {
  __forceinline__ Share(const LambTable& table, LambTable::Piece share)
      : gradients(table.elements<Gradient>(share, kGradient)),
        weights(table.elements<T>(share, kWeight)),
        first(table.elements<T>(share, kFirstMoment)),
        second(table.elements<T>(share, kFirstMoment + 1)),
        copies(table.data[share.row][kFirstMoment + 2] == nullptr
                   ? nullptr
                   : table.elements<Gradient>(share, kFirstMoment + 2)),
        length(share.length) {}

  __forceinline__ bool is_aligned() const {
    using Wide = Elements<T, kLanes>;
    using Narrow = Elements<Gradient, kLanes>;
    return Wide::fits(weights) && Wide::fits(first) && Wide::fits(second) &&
           Narrow::fits(gradients) && Narrow::fits(copies);
  }

  // Calls body(a Width, its first element) for this thread's packets, and then its lone elements.
  template <class Body>
  __forceinline__ void sweep(const Body& body) const {
    const int thread = static_cast<int>(threadIdx.x);
    const int in_packets = is_aligned() ? length / kLanes * kLanes : 0;
#pragma unroll 1
    for (int i = thread * kLanes; i < in_packets; i += kThreads * kLanes) body(Width<kLanes>(), i);
#pragma unroll 1
    for (int i = in_packets + thread; i < length; i += kThreads) body(Width<1>(), i);
  }

  template <int Lanes, class Rounding>
  __forceinline__ void advance_moments(int start, const Lamb& rule, Rounding rounding,
                                       SquaredNorms& sums) const {
    Elements<Gradient, Lanes> gradient;
    Elements<T, Lanes> weight, mean, square;
    gradient.load(gradients + start);
    weight.load(weights + start);
    mean.load(first + start);
    square.load(second + start);
    if (rule.loss_scale != nullptr) {
      gradient.scale(rule.unscaling);
      gradient.store(gradients + start);
    }
    rounding.skip(start);
#pragma unroll
    for (int i = 0; i < Lanes; ++i) {
      add(sums, rule.advance(gradient.lanes[i], weight.lanes[i], mean.lanes[i], square.lanes[i],
                             rounding));
      rounding.skip(1);
    }
    mean.store(first + start);
    square.store(second + start);
  }

  template <int Lanes, class Rounding>
  __forceinline__ void move_weights(int start, const Lamb& rule, Rounding rounding,
                                    float step_size) const {
    Elements<Gradient, Lanes> copy;
    Elements<T, Lanes> weight, mean, square;
    weight.load(weights + start);
    mean.load(first + start);
    square.load(second + start);
    rounding.skip(start);
#pragma unroll
    for (int i = 0; i < Lanes; ++i) {
      const float change = step_size * rule.update(weight.lanes[i], mean.lanes[i], square.lanes[i]);
      rounding.store(weight.lanes[i], weight.lanes[i] - change, kWeight);
      rounding.skip(1);
      copy.lanes[i] = static_cast<float>(weight.lanes[i]);
    }
    weight.store(weights + start);
    if (copies != nullptr) copy.store(copies + start);
  }

  Gradient* gradients;
  T* weights;
  T* first;
  T* second;
  Gradient* copies;
  int length;
};

// One block is one share, or in the pass for the trust, one row.
template <class Rounding, class Gradient, class T>
__forceinline__ void take_pass(const LambTable& table, const Step& step, const LambLaunch& launch) {
  if (is_skipped(step)) return;
  const int thread = static_cast<int>(threadIdx.x);
  const Lamb uncorrected(step, nullptr);

  if (launch.pass == LambPass::kTrust) {
    const SquaredNorms norms = norms_of_row(table, static_cast<int>(blockIdx.x), launch.norms);
    if (thread == 0) launch.trust[blockIdx.x] = uncorrected.trust(norms);
    return;
  }

  // The last pass runs backwards, and so starts on what the first one left in the cache.
  const bool backwards = launch.pass != LambPass::kMoments;
  const auto index = static_cast<int>(backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
  const auto piece = table.share(index);
  const Share<Gradient, T> share(table, piece);

  if (launch.pass == LambPass::kMoments) {
    const Rounding rounding(table, piece);
    SquaredNorms sums{};
    share.sweep([&](auto width, int start) {
      share.template advance_moments<decltype(width)::kLanes>(start, uncorrected, rounding, sums);
    });
    sums = sum_over_block(sums);
    if (thread == 0) launch.norms[index] = sums;
    return;
  }

  const bool trust_is_known = launch.pass == LambPass::kWeights;
  const float trust = trust_is_known
                          ? launch.trust[piece.row]
                          : uncorrected.trust(norms_of_row(table, piece.row, launch.norms));
  if (!trust_is_known && piece.start == 0 && thread == 0) launch.trust[piece.row] = trust;
  const float step_size = Lamb(step, table.counters[piece.row]).step_size(trust);
  const Rounding rounding(table, piece, 1);
  share.sweep([&](auto width, int start) {
    share.template move_weights<decltype(width)::kLanes>(start, uncorrected, rounding, step_size);
  });
}

template <class Gradient, class T>
__global__ void __launch_bounds__(kThreads)
    lamb(const LambTable table, const Step step, const LambLaunch launch) {
  take_pass<NearestRounding, Gradient, T>(table, step, launch);
}

template <class Gradient, class T>
__global__ void __launch_bounds__(kThreads)
    stochastic_lamb(const LambTable table, const Step step, const LambLaunch launch) {
  take_pass<StochasticRounding, Gradient, T>(table, step, launch);
}

}  // namespace ds_jit::optimizers
