// Two ways for a block to attend to its split of the keys, for heads of up to `Size` elements.
//
// A scan asks for its first keys as it is constructed. Each warp keeps a running softmax over its
// share, and `run` leaves that as a partial result for each query.
#pragma once

#include "kernels_src/ops/generation/key_split.h"

namespace ds_jit::generation {

constexpr float kLog2OfE = 1.4426950409F;  // Weights are powers of 2.
constexpr float kLowestScore = -1e30F;     // It is finite, so that differences of peaks are too.

// A softmax over some of the keys, relative to their highest score and not yet divided.
template <int Size>
struct Partial {
  float peak, total;
  float weighted[Size];
};

// Returns the factor that restates earlier sums relative to the new peak.
__forceinline__ float raise_peak(float& peak, float score) {
  const float before = peak;
  peak = fmaxf(peak, score);
  return exp2f(before - peak);
}

// A team of threads takes one key at a time, for one query after another.
template <class T, int Size>
class PlainScan {
 public:
  __forceinline__ explicit PlainScan(const KeySplit<T>& split) : split_(split) {
    fetch(split.begin);
  }

  __forceinline__ void run(const NewToken<T>& token, Partial<Size> (*partials)[kWarps]) {
#pragma unroll 1
    for (int index = 0; index < min(split_.queries, kQueriesInBlock<T>); ++index) {
      if (index > 0) fetch(split_.begin);
      run_query(token, split_.query(token, index, column()), partials[index][split_.warp]);
    }
  }

 private:
  using Packet = typename KeySplit<T>::Packet;
  static constexpr int kTeam = Size / kKeyLanes;
  static constexpr int kTeams = kThreads / kTeam;
  static constexpr int kKeys = 16 / sizeof(T);  // As many as the registers hold.

  static __forceinline__ int column() { return static_cast<int>(threadIdx.x % kTeam) * kKeyLanes; }
  static __forceinline__ int slot(int first, int i) {
    return first + (i * kTeams) + static_cast<int>(threadIdx.x / kTeam);
  }

  __forceinline__ void fetch(int first) {
    unrolled<kKeys>([&](int i) { split_.fetch(slot(first, i), column(), keys_[i], values_[i]); });
    unrolled<kKeys>([&](int i) { hidden_[i] = split_.hides(slot(first, i)); });
  }

  __forceinline__ void run_query(const NewToken<T>& token, const Packet& query,
                                 Partial<Size>& partial) {
    float peak = kLowestScore;
    float total = 0;
    float weighted[kKeyLanes] = {};
    const auto raise = [&](float score) {
      const float factor = raise_peak(peak, score);
      total *= factor;
      for (float& lane : weighted) lane *= factor;
    };
#pragma unroll 1
    for (int first = split_.begin; first < split_.end; first += kKeys * kTeams) {
      float scores[kKeys];
      float highest = kLowestScore;
      unrolled<kKeys>([&](int i) {
        split_.fetch_if_new(token, slot(first, i), column(), keys_[i], values_[i]);
        float product = 0;
        unrolled<kKeyLanes>([&](int lane) { product += query[lane] * keys_[i][lane]; });
        product = gpu::across_lanes(product, 1, kTeam, gpu::Sum());
        scores[i] = hidden_[i] ? -INFINITY : product * split_.attention.scale * kLog2OfE;
        highest = fmaxf(highest, scores[i]);
      });
      raise(highest);
      unrolled<kKeys>([&](int i) {
        const float weight = exp2f(scores[i] - peak);
        total += weight;
        unrolled<kKeyLanes>([&](int lane) { weighted[lane] += weight * values_[i][lane]; });
      });
      fetch(first + (kKeys * kTeams));
    }

    raise(gpu::across_lanes(peak, kTeam, kWarp, gpu::Largest()));
    total = gpu::across_lanes(total, kTeam, kWarp, gpu::Sum());
    for (float& lane : weighted) lane = gpu::across_lanes(lane, kTeam, kWarp, gpu::Sum());
    if (this_lane() >= kTeam) return;
    unrolled<kKeyLanes>([&](int lane) { partial.weighted[column() + lane] = weighted[lane]; });
    if (this_lane() > 0) return;
    partial.peak = peak;
    partial.total = total;
  }

  const KeySplit<T>& split_;
  Packet keys_[kKeys] = {};
  Packet values_[kKeys] = {};
  bool hidden_[kKeys];
};

// A group of lanes reads one key at a time, and a product gives 16 keys' scores for all 8 queries.
// Each lane gets the scores, and later the weighted values, of two queries.
template <class T, int Size>
class TensorCoreScan {
 public:
  __forceinline__ explicit TensorCoreScan(const KeySplit<T>& split) : split_(split) {
    fetch(split.begin);
  }

  __forceinline__ void run(const NewToken<T>& token, Partial<Size> (*partials)[kWarps]) {
#pragma unroll 1
    for (int first = split_.begin; first < split_.end; first += kKeysInRound) {
      if (first + (split_.warp * 8 * kKeys) >= split_.end) break;
      each_packet([&](int i, int slab) {
        split_.fetch_if_new(token, slot(first, i), column(slab), keys_[i][slab], values_[i][slab]);
      });
      float scores[kKeys][2];
      score(token, scores);
      add_values(scores);
      if (first + kKeysInRound < split_.end) fetch(first + kKeysInRound);
    }
    unrolled<2>([&](int own) {
      const int query = (2 * place_in_group()) + own;
      const float total = gpu::across_lanes(totals_[own], 4, kWarp, gpu::Sum());
      if (query >= split_.queries) return;
      Partial<Size>& partial = partials[query][split_.warp];
      unrolled<Size / 8>([&](int word) {
        const int element = (word / 4 * 32) + (this_group() / 2 * 8) + (word % 4 * 2);
        partial.weighted[element + (this_group() % 2)] = weighted_[word / 2][(word % 2 * 2) + own];
      });
      if (this_group() > 0) return;
      partial.peak = peaks_[own];
      partial.total = total;
    });
  }

 private:
  using Packet = typename KeySplit<T>::Packet;
  static constexpr int kSlabs = Size / 32;  // A group reads 32 elements at once.
  static constexpr int kKeys = 8 / kSlabs;  // As many as the registers hold.
  static constexpr int kKeysInRound = kWarps * 8 * kKeys;

  static __forceinline__ int column(int slab) { return (32 * slab) + (8 * place_in_group()); }
  [[nodiscard]] __forceinline__ int slot(int first, int i) const {
    return first + (((split_.warp * kKeys) + i) * 8) + this_group();
  }

  template <class Body>
  static __forceinline__ void each_packet(const Body& body) {
    unrolled<kKeys * kSlabs>([&](int index) { body(index / kSlabs, index % kSlabs); });
  }

  __forceinline__ void fetch(int first) {
    each_packet([&](int i, int slab) {
      split_.fetch(slot(first, i), column(slab), keys_[i][slab], values_[i][slab]);
    });
    unrolled<kKeys>([&](int i) { hidden_[i] = split_.hides(slot(first, i)); });
  }

  __forceinline__ void score(const NewToken<T>& token, float (&scores)[kKeys][2]) const {
    float products[kKeys / 2][4] = {};
    unrolled<kSlabs>([&](int slab) {
      const Packet query = split_.query(token, this_group(), column(slab));
      unrolled<4>([&](int word) {
        unrolled<kKeys / 2>([&](int i) {
          multiply_add<T>(products[i], keys_[2 * i][slab].words[word],
                          keys_[(2 * i) + 1][slab].words[word], query.words[word]);
        });
      });
    });
    unrolled<2 * kKeys>([&](int i) {
      const float scaled = products[i / 4][i % 4] * split_.attention.scale * kLog2OfE;
      scores[i / 2][i % 2] = hidden_[i / 2] ? -INFINITY : scaled;
    });
  }

  __forceinline__ void add_values(const float (&scores)[kKeys][2]) {
    unrolled<2>([&](int own) {
      float highest = kLowestScore;
      unrolled<kKeys>([&](int i) { highest = fmaxf(highest, scores[i][own]); });
      const float factor =
          raise_peak(peaks_[own], gpu::across_lanes(highest, 4, kWarp, gpu::Largest()));
      totals_[own] *= factor;
      unrolled<Size / 8>([&](int word) { weighted_[word / 2][(word % 2 * 2) + own] *= factor; });
    });
    unrolled<kKeys>([&](int i) {
      const float first = exp2f(scores[i][0] - peaks_[0]);
      const float second = exp2f(scores[i][1] - peaks_[1]);
      totals_[0] += first;
      totals_[1] += second;
      const unsigned weights = transposed(Packet::pair_of(first, second));
      unrolled<Size / 16>([&](int tile) {
        const auto& words = values_[i][tile / 2].words;
        multiply_add<T>(weighted_[tile], transposed(words[tile % 2 * 2]),
                        transposed(words[(tile % 2 * 2) + 1]), weights);
      });
    });
  }

  const KeySplit<T>& split_;
  Packet keys_[kKeys][kSlabs] = {};
  Packet values_[kKeys][kSlabs] = {};
  bool hidden_[kKeys];
  float peaks_[2] = {kLowestScore, kLowestScore};
  float totals_[2] = {};
  float weighted_[Size / 16][4] = {};
};

template <int Size, class T>
__forceinline__ auto scan_of(const KeySplit<T>& split) {
  if constexpr (kHasTensorCores<T>) {
    return TensorCoreScan<T, Size>(split);
  } else {
    return PlainScan<T, Size>(split);
  }
}

}  // namespace ds_jit::generation
