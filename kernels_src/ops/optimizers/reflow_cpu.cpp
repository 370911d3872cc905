// Reflow takes each step twice. A preview writes only the new weights, in the gradients' 16-bit
// type. A commit later updates the fp32 weights and the moments, with the same arithmetic.

#include "kernels_src/ops/optimizers/cpu_strips.h"
#include "kernels_src/ops/optimizers/reflow_range.h"
#include "kernels_src/ops/optimizers/rules.h"

namespace ds_jit::optimizers {

// The elements that the calling thread gets through while its helpers start.
constexpr int kCommitHeadStart = 2048;
constexpr int kAccumulateHeadStart = 4096;

struct ReflowTile {
  // All tiles but the first begin `shift` elements late. The first is the calling thread's, so a
  // shift also gives it work for the time that its helpers take to start.
  DS_JIT_DETAIL_INLINE ReflowTile(int64_t index, const ReflowRange& range, int shift = 0) {
    const int64_t end = ((index + 1) * kReflowTileElements) + shift;
    start = index == 0 ? 0 : end - kReflowTileElements;
    if (start > range.length) start = range.length;
    length = static_cast<int>((end < range.length ? end : range.length) - start);
  }

  // What follows may be another thread's, and a prefetch would take it from that core's cache.
  [[nodiscard]] DS_JIT_DETAIL_INLINE bool may_prefetch(int i) const { return i < length; }

  template <int Width, class Prefetch, class Update>
  DS_JIT_DETAIL_INLINE void for_each(const Prefetch& prefetch, const Update& update) const {
    const auto prefetch_own = [&](int i) __attribute__((always_inline)) {
      if (may_prefetch(i)) prefetch(i);
    };
    for_each_element<Width>(length, prefetch_own, update);
  }

  int64_t start;
  int length;
};

// What a preview and a commit both read, and the step that they both work out.
template <class Rule, class Half, class Moment>
struct ReflowInputs {
  DS_JIT_DETAIL_INLINE ReflowInputs(const ReflowRange& range, int64_t start, const Step& step)
      : rule(step, nullptr),
        gradients(static_cast<const Half*>(range.gradients) + start),
        weights(range.weights + start) {
    for (int m = 0; m < Rule::kMoments; ++m) {
      moments[m] = static_cast<Moment*>(range.moments[m]) + start;
    }
  }

  DS_JIT_DETAIL_INLINE void prefetch(int i) const {
    prefetch_strips(gradients + i, weights + i);
    for (const Moment* moment : moments) prefetch_strips(moment + i);
  }

  DS_JIT_DETAIL_INLINE float new_weight(int i, float* new_moments) const {
    float weight = weights[i];
#pragma unroll
    for (int m = 0; m < Rule::kMoments; ++m) new_moments[m] = moments[m][i];
    rule(gradients[i], weight, new_moments);
    return weight;
  }

  Rule rule;
  const Half* gradients;
  float* weights;
  Moment* moments[Rule::kMoments];
};

// An ordinary store would first read the line that it overwrites. Both must be aligned to a line.
template <class T>
DS_JIT_DETAIL_INLINE void stream_strip(T* to, const T* from) {
  using Line = int __attribute__((vector_size(kCacheLineBytes), may_alias));
  for (unsigned i = 0; i < kStripElements * sizeof(T) / sizeof(Line); ++i) {
    __builtin_nontemporal_store(reinterpret_cast<const Line*>(from)[i],
                                reinterpret_cast<Line*>(to) + i);
  }
}

// Until this, another core or a GPU's copy might not see the streamed stores.
DS_JIT_DETAIL_INLINE void finish_streaming() {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#else
  __atomic_thread_fence(__ATOMIC_RELEASE);
#endif
}

DS_JIT_DETAIL_INLINE int bytes_to_next_line(const void* address) {
  return static_cast<int>(-reinterpret_cast<uint64_t>(address) % kCacheLineBytes);
}

template <class Rule, class Half, class Moment>
DS_JIT_DETAIL_INLINE void preview_tile(int64_t index, const ReflowRange& range, const Step& step) {
  const ReflowTile tile(index, range, bytes_to_next_line(range.output) / sizeof(Half));
  const ReflowInputs<Rule, Half, Moment> inputs(range, tile.start, step);
  Half* const output = static_cast<Half*>(range.output) + tile.start;
  const bool is_aligned = bytes_to_next_line(output) == 0;

  alignas(kCacheLineBytes) Half strip[kStripElements];
  for (int start = 0; start < tile.length; start += kStripElements) {
    const auto prefetch = [&](int i) __attribute__((always_inline)) {
      if (tile.may_prefetch(start + i)) inputs.prefetch(start + i);
    };
    const auto preview = [&](int i) __attribute__((always_inline)) {
      float unused[Rule::kMoments];
      strip[i] = inputs.new_weight(start + i, unused);
    };
    const int length = tile.length - start < kStripElements ? tile.length - start : kStripElements;
    for_each_element(length, prefetch, preview);
    if (is_aligned && length == kStripElements) {
      stream_strip(output + start, strip);
    } else {
      __builtin_memcpy(output + start, strip, length * sizeof(Half));
    }
  }
  finish_streaming();
}

template <class Rule, class Half, class Moment>
DS_JIT_DETAIL_INLINE void commit_tile(int64_t index, const ReflowRange& range, const Step& step) {
  const ReflowTile tile(index, range, kCommitHeadStart);
  const ReflowInputs<Rule, Half, Moment> inputs(range, tile.start, step);
  const auto prefetch = [&](int i) __attribute__((always_inline)) { inputs.prefetch(i); };
  const auto commit = [&](int i) __attribute__((always_inline)) {
    float moments[Rule::kMoments];
    inputs.weights[i] = inputs.new_weight(i, moments);
#pragma unroll
    for (int m = 0; m < Rule::kMoments; ++m) inputs.moments[m][i] = moments[m];
  };
  // The less arithmetic there is to hide the cost of the loop, the wider it is.
  tile.for_each<Rule::kMoments == 1 ? 32 : 16>(prefetch, commit);
}

template <class Half, class Moment>
DS_JIT_KERNEL preview_adam(int64_t index, ReflowRange range, Step step) {
  preview_tile<Adam, Half, Moment>(index, range, step);
}

template <class Half, class Moment>
DS_JIT_KERNEL commit_adam(int64_t index, ReflowRange range, Step step) {
  commit_tile<Adam, Half, Moment>(index, range, step);
}

template <class Half, class Moment>
DS_JIT_KERNEL preview_lion(int64_t index, ReflowRange range, Step step) {
  preview_tile<Lion, Half, Moment>(index, range, step);
}

template <class Half, class Moment>
DS_JIT_KERNEL commit_lion(int64_t index, ReflowRange range, Step step) {
  commit_tile<Lion, Half, Moment>(index, range, step);
}

template <class Half>
DS_JIT_KERNEL accumulate(int64_t index, ReflowRange range) {
  using StoredHalf = typename Stored<Half, Half>::type;
  const ReflowTile tile(index, range, kAccumulateHeadStart);
  const auto* terms = static_cast<const StoredHalf*>(range.gradients) + tile.start;
  auto* sums = static_cast<StoredHalf*>(range.output) + tile.start;
  const auto prefetch = [&](int i) __attribute__((always_inline)) {
    prefetch_strips(terms + i, sums + i);
  };
  const auto add = [&](int i) __attribute__((always_inline)) { sums[i] = sums[i] + terms[i]; };
  tile.for_each<kStripElements>(prefetch, add);
}

}  // namespace ds_jit::optimizers
