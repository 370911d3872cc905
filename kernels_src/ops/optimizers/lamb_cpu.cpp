#include "kernels_src/ops/optimizers/cpu_strips.h"
#include "kernels_src/ops/optimizers/rounding.h"
#include "kernels_src/ops/optimizers/rules.h"
#include "kernels_src/ops/optimizers/tensor_table.h"

namespace ds_jit::optimizers {

template <class Rounding, class Gradient, class T>
DS_JIT_DETAIL_INLINE SquaredNorms advance_moments(const LambTable& table, LambTable::Piece share,
                                                  const Lamb& rule) {
  auto* gradients = table.elements<Gradient>(share, kGradient);
  const T* weights = table.elements<T>(share, kWeight);
  T* first = table.elements<T>(share, kFirstMoment);
  T* second = table.elements<T>(share, kFirstMoment + 1);
  Rounding rounding(table, share);
  unscale(gradients, share.length, rule.loss_scale);

  // One pair of sums for each place in a strip, so that the loop has no reduction to reorder.
  float of_weights[kStripElements] = {};
  float of_update[kStripElements] = {};
  const auto prefetch = [&](int i) __attribute__((always_inline)) {
    prefetch_strips(gradients + i, weights + i, first + i, second + i);
  };
  for_each_place(share.length, prefetch, [&](int i, int place) __attribute__((always_inline)) {
    const SquaredNorms squares =
        rule.advance(gradients[i], weights[i], first[i], second[i], rounding);
    rounding.skip(1);
    of_weights[place] += squares.of_weights;
    of_update[place] += squares.of_update;
  });
  SquaredNorms sums{};
  for (int place = 0; place < kStripElements; ++place) {
    sums.of_weights += of_weights[place];
    sums.of_update += of_update[place];
  }
  return sums;
}

template <class Rounding, class Gradient, class T>
DS_JIT_DETAIL_INLINE void move_weights(const LambTable& table, LambTable::Piece share,
                                       const Lamb& rule, float step_size) {
  T* weights = table.elements<T>(share, kWeight);
  const T* first = table.elements<T>(share, kFirstMoment);
  const T* second = table.elements<T>(share, kFirstMoment + 1);
  Rounding rounding(table, share, 1);
  // The trust of shards comes from torch, whose NaN may have low bits.
  if (isnan(step_size)) step_size = detail::float_from(0x7fc00000);
  const auto prefetch = [&](int i) __attribute__((always_inline)) {
    prefetch_strips(weights + i, first + i, second + i);
  };
  for_each_element(share.length, prefetch, [&](int i) __attribute__((always_inline)) {
    const float update = rule.update(weights[i], first[i], second[i]);
    if constexpr (detail::same<T, float>) {
      weights[i] -= step_size * update;  // One expression, which the compiler fuses.
    } else {
      const float change = step_size * update;
      rounding.store(weights[i], weights[i] - change, kWeight);
      rounding.skip(1);
    }
  });
  if (table.data[share.row][kFirstMoment + 2] == nullptr) return;
  auto* copies = table.elements<Gradient>(share, kFirstMoment + 2);
  for (int i = 0; i < share.length; ++i) copies[i] = static_cast<float>(weights[i]);
}

// One index is one share, or in the pass for the trust, one row.
template <class Rounding, class Gradient, class T>
DS_JIT_DETAIL_INLINE void take_pass(int64_t position, const LambTable& table, const Step& step,
                                    const LambLaunch& launch) {
  if (is_skipped(step)) return;
  const auto index = static_cast<int>(position);
  if (launch.pass == LambPass::kTrust) {
    double of_weights = 0;
    double of_update = 0;
    for (int i = table.first_index[index]; i < table.first_index[index + 1]; ++i) {
      of_weights += launch.norms[i].of_weights;
      of_update += launch.norms[i].of_update;
    }
    launch.trust[index] =
        Lamb(step, nullptr).trust({static_cast<float>(of_weights), static_cast<float>(of_update)});
    return;
  }
  const auto share = table.share(index);
  const Lamb rule(step, table.counters[share.row]);
  if (launch.pass == LambPass::kMoments) {
    launch.norms[index] = advance_moments<Rounding, Gradient, T>(table, share, rule);
  } else {
    move_weights<Rounding, Gradient, T>(table, share, rule,
                                        rule.step_size(launch.trust[share.row]));
  }
}

template <class Gradient, class T>
DS_JIT_KERNEL lamb(int64_t position, const LambTable& table, Step step, LambLaunch launch) {
  take_pass<NearestRounding, Gradient, T>(position, table, step, launch);
}

template <class Gradient, class T>
DS_JIT_KERNEL stochastic_lamb(int64_t position, const LambTable& table, Step step,
                              LambLaunch launch) {
  take_pass<StochasticRounding, Gradient, T>(position, table, step, launch);
}

}  // namespace ds_jit::optimizers
