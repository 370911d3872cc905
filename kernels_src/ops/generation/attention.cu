// Attention for one new token. A block reads its split of one head's keys and values once, for up
// to `Queries` of the query heads that share them. Its threads form teams that each take a key at a
// time, and keep a running softmax.
#include "kernels_src/ops/generation/heads.h"
#include "kernels_src/ops/generation/overlap.h"

namespace ds_jit::generation {

constexpr int kPeak = kMaxHeadSize;
constexpr int kTotal = kMaxHeadSize + 1;
constexpr float kLowestScore = -1e30F;  // It is finite, so that differences of peaks are too.

// A weighted sum whose weights are 2 to the power of their scores, less the highest score so far.
template <int Lanes>
struct RunningSoftmax {
  __forceinline__ void raise_peak(float score) {
    const float higher = fmaxf(peak, score);
    const float factor = exp2f(peak - higher);
    total *= factor;
    for (float& lane : weighted) lane *= factor;
    peak = higher;
  }

  float peak = kLowestScore;
  float total = 0;
  float weighted[Lanes] = {};
};

// Merges one element of several partial results, which lie `pitch` floats apart.
template <int AtOnce, class Read>
__forceinline__ RunningSoftmax<1> merged(const float* partials, int count, int pitch, int element,
                                         const Read& read) {
  RunningSoftmax<1> running;
  for (int first = 0; first < count; first += AtOnce) {
    RunningSoftmax<1> parts[AtOnce];
    float peak = kLowestScore;
    unrolled<AtOnce>([&](int i) {
      const float* partial = partials + (min(first + i, count - 1) * pitch);
      parts[i] = {read(partial + kPeak), read(partial + kTotal), {read(partial + element)}};
    });
    unrolled<AtOnce>([&](int i) { peak = fmaxf(peak, parts[i].peak); });
    running.raise_peak(peak);
    unrolled<AtOnce>([&](int i) {
      const float factor = first + i < count ? exp2f(parts[i].peak - running.peak) : 0;
      running.total += factor * parts[i].total;
      running.weighted[0] += factor * parts[i].weighted[0];
    });
  }
  return running;
}

// The heads and the slots of the cache that this block attends to.
struct Split {
  __forceinline__ Split(const TokenAttention& attention, const TokenState& state, int most_queries)
      : key_head(static_cast<int>(blockIdx.y) / attention.blocks_in_group) {
    const int group = attention.heads.queries / attention.heads.keys;
    const int passed = static_cast<int>(blockIdx.y) % attention.blocks_in_group * most_queries;
    first_query = (key_head * group) + passed;
    queries = min(most_queries, group - passed);

    const int slots = state.cache.used + 1;
    const int visible = attention.window > 0 ? min(slots, attention.window) : slots;
    const int most_splits = static_cast<int>(gridDim.x);
    const int share = max((visible + most_splits - 1) / most_splits, kLeastKeysInSplit);
    count = (visible + share - 1) / share;
    begin = slots - visible + (static_cast<int>(blockIdx.x) * share);
    end = min(begin + share, slots);
  }

  int key_head, first_query, queries;
  int count, begin, end;
};

template <class T, int Queries>
struct NewToken {
  // One warp prepares each head. The block that has the last split adds the token to the cache.
  __forceinline__ void read(const TokenAttention& attention, const TokenState& state,
                            const Split& split, T* keys, T* values) {
    constexpr float kLog2OfE = 1.4426950409F;
    const Heads& heads = attention.heads;
    const int warp = static_cast<int>(threadIdx.x / kWarp);
    const int part = warp - Queries;
    const bool is_query = part < 0;
    if (is_query ? warp >= split.queries : part > 1 || split.end <= state.cache.used) return;

    const int head =
        is_query ? split.first_query + warp : heads.queries + (part * heads.keys) + split.key_head;
    const int64_t index = (int64_t{blockIdx.z} * (heads.queries + (2 * heads.keys))) + head;
    const float* rotary = part == 1 || state.rotary.data == nullptr
                              ? nullptr
                              : state.rotary.data + (blockIdx.z * state.rotary.batch_stride);
    NormWeights norm = is_query ? heads.query_norm : heads.key_norm;
    if (part == 1) norm.gamma = nullptr;
    T* slot = (part == 0 ? keys : values) + (int64_t{state.cache.used} * heads.size);
    const bool stores = blockIdx.y % attention.blocks_in_group == 0;
    prepare_head<T>(static_cast<const T*>(attention.qkv) + (index * heads.size), heads.size,
                    nullptr, norm, rotary, [&](int i, float value) {
                      if (is_query) {
                        queries[warp][i] = value * attention.scale * kLog2OfE;
                      } else {
                        reinterpret_cast<T*>(key_and_value[part])[i] = value;
                        if (stores) slot[i] = value;
                      }
                    });
  }

  uint4 key_and_value[2][kMaxHeadSize / gpu::kLanesOf<T>];
  float queries[Queries][kMaxHeadSize];
};

__forceinline__ bool is_padding(const TokenState& state, int slot) {
  if (state.mask == nullptr) return false;
  const int64_t index = (blockIdx.z * state.mask_stride) + slot;
  return state.mask_is_int64 ? static_cast<const int64_t*>(state.mask)[index] == 0
                             : static_cast<const uint8_t*>(state.mask)[index] == 0;
}

// Merges the teams of each warp, then the warps, and then the splits.
template <class T, int Queries>
__forceinline__ void finish(const TokenAttention& attention, const Split& split,
                            RunningSoftmax<kKeyLanes> (&running)[Queries], int column) {
  __shared__ float of_warp[Queries][kWarps][kPartialFloats];
  const int size = attention.heads.size;
  const auto across_teams = [&](float value, const auto& combine) {
    unrolled<5>([&](int level) {
      const float other = __shfl_xor_sync(~0U, value, 1 << level);
      if (1 << level >= attention.threads_per_key) value = combine(value, other);
    });
    return value;
  };
  unrolled<Queries>([&](int query) {
    RunningSoftmax<kKeyLanes>& own = running[query];
    own.raise_peak(across_teams(own.peak, gpu::Largest()));
    own.total = across_teams(own.total, gpu::Sum());
    for (float& lane : own.weighted) lane = across_teams(lane, gpu::Sum());
    if (threadIdx.x % kWarp >= attention.threads_per_key) return;
    float* partial = of_warp[query][threadIdx.x / kWarp];
    unrolled<kKeyLanes>([&](int lane) { partial[column + lane] = own.weighted[lane]; });
    if (column > 0) return;
    partial[kPeak] = own.peak;
    partial[kTotal] = own.total;
  });
  __syncthreads();

  const int64_t first_head = (int64_t{blockIdx.z} * attention.heads.queries) + split.first_query;
  const auto each_output = [&](const auto& body) {
    for (int i = static_cast<int>(threadIdx.x); i < split.queries * size; i += kThreads) {
      const int query = i / size;
      body(query, i % size,
           attention.partials + ((first_head + query) * gridDim.x * kPartialFloats));
    }
  };
  const auto store = [&](int query, int element, const RunningSoftmax<1>& result) {
    static_cast<T*>(attention.output)[((first_head + query) * size) + element] =
        result.total == 0 ? 0 : __fdividef(result.weighted[0], result.total);
  };
  each_output([&](int query, int element, float* partials) {
    const RunningSoftmax<1> result = merged<kWarps>(of_warp[query][0], kWarps, kPartialFloats,
                                                    element, [](const float* at) { return *at; });
    if (split.count == 1) return store(query, element, result);
    float* partial = partials + (int64_t{blockIdx.x} * kPartialFloats);
    partial[element] = result.weighted[0];
    if (element > 0) return;
    partial[kPeak] = result.peak;
    partial[kTotal] = result.total;
  });
  if (split.count == 1) return;

  __syncthreads();
  bool is_last = false;
  if (threadIdx.x == 0) {
    __threadfence();
    const auto last = static_cast<unsigned>(split.count - 1);  // The count then returns to zero.
    is_last = atomicInc(attention.arrivals + (blockIdx.z * gridDim.y) + blockIdx.y, last) == last;
    __threadfence();
  }
  if (__syncthreads_or(is_last ? 1 : 0) == 0) return;
  each_output([&](int query, int element, const float* partials) {
    store(query, element,
          merged<16>(partials, split.count, kPartialFloats, element,
                     [](const float* at) { return __ldcg(at); }));
  });
}

template <class T, int Queries>
__global__ void __launch_bounds__(kThreads, 2) attend(const TokenAttention attention) {
  using Packet = gpu::Packet<T, kKeyLanes>;
  constexpr int kKeys = (Queries == 1 ? 16 : 8) / sizeof(T);  // As many as the registers allow.
  let_next_kernel_start();
  const TokenState state = *attention.state;
  const Split split(attention, state, Queries);
  if (blockIdx.x >= split.count) return;

  const Heads& heads = attention.heads;
  T* keys = slots_of<T>(state.cache, heads, attention.layer, 0, blockIdx.z, split.key_head);
  T* values = slots_of<T>(state.cache, heads, attention.layer, 1, blockIdx.z, split.key_head);
  const int teams = kThreads / attention.threads_per_key;
  const int team = static_cast<int>(threadIdx.x) / attention.threads_per_key;
  const int column = static_cast<int>(threadIdx.x) % attention.threads_per_key * kKeyLanes;
  const bool has_column = column < heads.size;

  Packet key[kKeys] = {};
  Packet value[kKeys] = {};
  bool hidden[kKeys];
  const auto slot_of = [&](int first, int i) { return first + (i * teams) + team; };
  const auto fetch = [&](int first) {
    unrolled<kKeys>([&](int i) {
      const int slot = slot_of(first, i);
      if (slot >= min(split.end, state.cache.used) || !has_column) return;
      key[i] = Packet::at(keys, (int64_t{slot} * heads.size) + column);
      value[i] = Packet::at(values, (int64_t{slot} * heads.size) + column);
    });
    unrolled<kKeys>([&](int i) {
      hidden[i] = slot_of(first, i) >= split.end || is_padding(state, slot_of(first, i));
    });
  };
  fetch(split.begin);

  wait_for_previous_kernel();
  __shared__ NewToken<T, Queries> token;
  token.read(attention, state, split, keys, values);
  __syncthreads();

  RunningSoftmax<kKeyLanes> running[Queries];
#pragma unroll 1
  for (int first = split.begin; first < split.end; first += kKeys * teams) {
    unrolled<kKeys>([&](int i) {
      if (slot_of(first, i) != state.cache.used || hidden[i] || !has_column) return;
      key[i] = Packet::at(token.key_and_value[0], column);
      value[i] = Packet::at(token.key_and_value[1], column);
    });
    unrolled<Queries>([&](int index) {
      const auto query = has_column && index < split.queries
                             ? gpu::Packet<float, kKeyLanes>::at(token.queries[index], column)
                             : gpu::Packet<float, kKeyLanes>{};
      float scores[kKeys] = {};
      unrolled<kKeys>([&](int i) {
        unrolled<kKeyLanes>([&](int lane) { scores[i] += query[lane] * key[i][lane]; });
      });
      unrolled<4>([&](int level) {
        if (1 << level >= attention.threads_per_key) return;
        for (float& score : scores) score += __shfl_xor_sync(~0U, score, 1 << level);
      });
      float peak = kLowestScore;
      unrolled<kKeys>([&](int i) { peak = hidden[i] ? peak : fmaxf(peak, scores[i]); });
      RunningSoftmax<kKeyLanes>& own = running[index];
      own.raise_peak(peak);
      unrolled<kKeys>([&](int i) {
        if (hidden[i]) return;
        const float weight = exp2f(scores[i] - own.peak);
        own.total += weight;
        unrolled<kKeyLanes>([&](int lane) { own.weighted[lane] += weight * value[i][lane]; });
      });
    });
    fetch(first + (kKeys * teams));
  }
  finish<T, Queries>(attention, split, running, column);
}

}  // namespace ds_jit::generation
