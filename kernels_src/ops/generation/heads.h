// Applies the bias, the QK norm and the rotary embedding to one head, for prompts and tokens alike.
#pragma once

#include "kernels_src/ops/generation/arguments.h"
#include "kernels_src/ops/generation/tensor_cores.h"

namespace ds_jit::generation {

// A whole warp calls this. It reads all of the head before it calls `emit` with each element's
// index and value. The rotary embedding pairs each element of the first half with its like in the
// second.
template <class T, class Emit>
__forceinline__ void prepare_head(const T* head, int size, const T* bias, const NormWeights& norm,
                                  const float* rotary, const Emit& emit) {
  constexpr int kPairs = kMaxHeadSize / 2 / kWarp;
  const int half = size / 2;
  const auto each_pair = [&](const auto& body) {
    unrolled<kPairs>([&](int i) {
      const int low = (i * kWarp) + this_lane();
      if (low < half) body(i, low, low + half);
    });
  };
  const auto element = [](const void* data, int index, float otherwise) -> float {
    return data == nullptr ? otherwise : static_cast<float>(static_cast<const T*>(data)[index]);
  };

  struct Pair {
    float low, high, low_gamma, high_gamma, cosine, sine;
  } pairs[kPairs] = {};
  each_pair([&](int i, int low, int high) {
    pairs[i] = {head[low] + element(bias, low, 0),   head[high] + element(bias, high, 0),
                element(norm.gamma, low, 1),         element(norm.gamma, high, 1),
                rotary == nullptr ? 1 : rotary[low], rotary == nullptr ? 0 : rotary[high]};
  });
  float scale = 1;
  if (norm.gamma != nullptr) {
    float squares = 0;
    for (const Pair& pair : pairs) squares += (pair.low * pair.low) + (pair.high * pair.high);
    squares = gpu::across_lanes(squares, 1, kWarp, gpu::Sum());
    scale = rsqrtf(__fdividef(squares, static_cast<float>(size)) + norm.epsilon);
  }
  each_pair([&](int i, int low, int high) {
    const Pair& pair = pairs[i];
    const float first = pair.low * scale * pair.low_gamma;
    const float second = pair.high * scale * pair.high_gamma;
    emit(low, (first * pair.cosine) - (second * pair.sine));
    emit(high, (second * pair.cosine) + (first * pair.sine));
  });
}

// The first slot of one head's keys. `part` is 1 for its values.
template <class T>
__forceinline__ T* slots_of(const KvMemory& cache, const Heads& heads, int layer, int part,
                            int64_t entry, int head) {
  const int64_t matrix = ((((int64_t{layer} * 2) + part) * cache.batch) + entry) * heads.keys;
  return static_cast<T*>(cache.data) + ((matrix + head) * cache.capacity * heads.size);
}

}  // namespace ds_jit::generation
