// Attention for one new token, in one launch. A block has one head of one batch entry. Its threads
// form teams, and each team keeps a running softmax over its share of the keys.
#include "kernels_src/common/rows.h"
#include "kernels_src/ops/inference/rotary.h"
#include "kernels_src/ops/inference/scores.h"

namespace ds_jit::inference {

using gpu::kPacketsInFlight;
using gpu::kWarp;
using gpu::unrolled;

// Leaves the rotated query in `query`, and the rotated key and the value in the cache. The heads of
// a group all write the same bytes there.
template <class T>
__forceinline__ void take_token(const Decoding& decoding, int64_t entry, int head, int kv_head,
                                float* query, T* new_key, T* new_value) {
  __shared__ float key[kMaxHeadSize];
  const int i = static_cast<int>(threadIdx.x);
  const auto element_of = [&](int part) {
    const int64_t parts = decoding.heads + (2 * decoding.kv_heads);
    const T* qkv = static_cast<const T*>(decoding.qkv);
    return i < decoding.head_size ? qkv[(((entry * parts) + part) * decoding.head_size) + i] : T{};
  };
  if (i < decoding.padded_size) {
    query[i] = element_of(head);
    key[i] = element_of(decoding.heads + kv_head);
    new_value[i] = element_of(decoding.heads + decoding.kv_heads + kv_head);
  }
  __syncthreads();
  if (i < decoding.rotary.size / 2) {
    const PairRotation pair(decoding.rotary, i, decoding.position);
    pair.apply(query);
    pair.apply(key);
  }
  __syncthreads();
  if (i < decoding.padded_size) new_key[i] = key[i];
  __syncthreads();
}

struct RunningSoftmax {
  // Restates the sums relative to a peak that is no lower.
  __forceinline__ void raise_peak(float higher) {
    const float factor = __expf(peak - finite_peak(higher));
    total *= factor;
    for (float& lane : weighted) lane *= factor;
    peak = higher;
  }

  template <class Packet>
  __forceinline__ void add(float score, const Packet& value) {
    const float weight = __expf(score - finite_peak(peak));
    total += weight;
    unrolled<kDecodeLanes>([&](int lane) { weighted[lane] += weight * value[lane]; });
  }

  float peak = -INFINITY;
  float total = 0;
  float weighted[kDecodeLanes] = {};
};

template <class T>
__forceinline__ void merge_teams(const Decoding& decoding, RunningSoftmax& running, int column) {
  constexpr int kWarps = kDecodeThreads / kWarp;
  __shared__ float of_warp[kWarps][kMaxHeadSize];
  running.raise_peak(gpu::across_row(running.peak, gpu::Largest()));
  const float total = gpu::across_row(column == 0 ? running.total : 0, gpu::Sum());
  unrolled<kDecodeLanes>([&](int lane) {
    of_warp[threadIdx.x / kWarp][column + lane] =
        gpu::across_lanes(running.weighted[lane], decoding.threads_per_key, kWarp, gpu::Sum());
  });
  __syncthreads();

  if (threadIdx.x >= decoding.head_size) return;
  float sum = 0;
  unrolled<kWarps>([&](int warp) { sum += of_warp[warp][threadIdx.x]; });
  static_cast<T*>(decoding.output)[(int64_t{blockIdx.x} * decoding.head_size) + threadIdx.x] =
      total == 0 ? 0 : sum / total;
}

template <class T>
__global__ void __launch_bounds__(kDecodeThreads) decode(const Decoding decoding) {
  using Packet = gpu::Packet<T, kDecodeLanes>;
  const int64_t entry = blockIdx.x / decoding.heads;
  const int head = static_cast<int>(blockIdx.x % decoding.heads);
  const int kv_head = head / (decoding.heads / decoding.kv_heads);
  const int64_t size = decoding.padded_size;
  const int64_t start = ((entry * decoding.kv_heads) + kv_head) * decoding.capacity * size;
  T* keys = static_cast<T*>(decoding.keys) + start;
  T* values = static_cast<T*>(decoding.values) + start;

  __shared__ float whole_query[kMaxHeadSize];
  take_token(decoding, entry, head, kv_head, whole_query, keys + (decoding.position * size),
             values + (decoding.position * size));

  const int teams = kDecodeThreads / decoding.threads_per_key;
  const int team = static_cast<int>(threadIdx.x) / decoding.threads_per_key;
  const int column = static_cast<int>(threadIdx.x) % decoding.threads_per_key * kDecodeLanes;
  const auto own_query = gpu::packet_of<float, kDecodeLanes>(
      [&](int lane) { return column < size ? whole_query[column + lane] : 0; });
  const Query<T> query(decoding.scoring, entry, head, 0, decoding.position, decoding.position + 1);

  RunningSoftmax running;
  for (int first = query.first; first < query.end; first += kPacketsInFlight * teams) {
    Packet key[kPacketsInFlight] = {};
    Packet value[kPacketsInFlight] = {};
    float scores[kPacketsInFlight];
    unrolled<kPacketsInFlight>([&](int i) {
      const int token = first + (i * teams) + team;
      scores[i] = token < query.end ? 0 : -INFINITY;
      if (token >= query.end || column >= size) return;
      key[i] = Packet::at(keys, (token * size) + column);
      value[i] = Packet::at(values, (token * size) + column);
    });

    float peak = running.peak;
    unrolled<kPacketsInFlight>([&](int i) {
      const int token = first + (i * teams) + team;
      float product = 0;
      unrolled<kDecodeLanes>([&](int lane) { product += own_query[lane] * key[i][lane]; });
      scores[i] += decoding.scoring.scale *
                   gpu::across_lanes(product, 1, decoding.threads_per_key, gpu::Sum());
      for (const T* bias : query.biases) {
        if (bias != nullptr && token < query.end) scores[i] += bias[token];
      }
      peak = fmaxf(peak, scores[i]);
    });
    running.raise_peak(peak);
    unrolled<kPacketsInFlight>([&](int i) { running.add(scores[i], value[i]); });
  }
  merge_teams<T>(decoding, running, column);
}

}  // namespace ds_jit::inference
