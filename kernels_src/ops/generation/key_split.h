// Gives a block of the attention kernel its heads, its split of the cached keys, and the new token.
#pragma once

#include "kernels_src/ops/generation/heads.h"
#include "kernels_src/ops/generation/streaming.h"

namespace ds_jit::generation {

template <class T>
constexpr int kQueriesInBlock = sizeof(T) == 2 ? kSharedQueries : 1;

// In shared memory.
template <class T>
struct NewToken {
  using Head = uint4[kMaxHeadSize / gpu::kLanesOf<T>];

  Head key_and_value[2];
  Head queries[kQueriesInBlock<T>];
};

template <class T>
struct KeySplit {
  using Packet = gpu::Packet<T, kKeyLanes>;

  __forceinline__ KeySplit(const TokenAttention& attention, const TokenState& state)
      : attention(attention),
        state(state),
        key_head(static_cast<int>(blockIdx.y) / attention.blocks_in_group),
        keys(slots_of<T>(state.cache, attention.heads, attention.layer, 0, blockIdx.z, key_head)),
        values(
            slots_of<T>(state.cache, attention.heads, attention.layer, 1, blockIdx.z, key_head)) {
    const int group = attention.heads.queries / attention.heads.keys;
    const int passed =
        static_cast<int>(blockIdx.y) % attention.blocks_in_group * kQueriesInBlock<T>;
    first_query = (key_head * group) + passed;
    queries = min(kQueriesInBlock<T>, group - passed);
    stores_token = passed == 0;

    const int slots = state.cache.used + 1;
    const int visible = attention.window > 0 ? min(slots, attention.window) : slots;
    const int most_splits = static_cast<int>(gridDim.x);
    const int share = max((visible + most_splits - 1) / most_splits, kLeastKeysInSplit);
    count = (visible + share - 1) / share;
    begin = slots - visible + (static_cast<int>(blockIdx.x) * share);
    end = min(begin + share, slots);
  }

  [[nodiscard]] __forceinline__ bool hides(int slot) const {
    if (slot >= end || state.mask == nullptr) return slot >= end;
    const int64_t index = (blockIdx.z * state.mask_stride) + slot;
    return state.mask_is_int64 ? static_cast<const int64_t*>(state.mask)[index] == 0
                               : static_cast<const uint8_t*>(state.mask)[index] == 0;
  }

  // Leaves the packets as they are if the cache has nothing there.
  __forceinline__ void fetch(int slot, int column, Packet& key, Packet& value) const {
    if (slot >= min(end, state.cache.used) || column >= attention.heads.size) return;
    const int64_t index = (int64_t{slot} * attention.heads.size) + column;
    if constexpr (sizeof(T) == 2) {
      load_once<4>(key.words.lanes, keys + index);
      load_once<4>(value.words.lanes, values + index);
    } else {  // Such a packet takes two loads, and the second needs the L1 cache.
      key = Packet::at(keys, index);
      value = Packet::at(values, index);
    }
  }

  __forceinline__ void fetch_if_new(const NewToken<T>& token, int slot, int column, Packet& key,
                                    Packet& value) const {
    if (slot != state.cache.used || slot >= end || column >= attention.heads.size) return;
    key = Packet::at(token.key_and_value[0], column);
    value = Packet::at(token.key_and_value[1], column);
  }

  [[nodiscard]] __forceinline__ Packet query(const NewToken<T>& token, int index,
                                             int column) const {
    const bool exists = index < queries && column < attention.heads.size;
    return exists ? Packet::at(token.queries[index], column) : Packet{};
  }

  // One warp prepares each head. The block with the last split also adds the token to the cache.
  __forceinline__ void read(NewToken<T>& token) const {
    const Heads& heads = attention.heads;
    const int tasks = queries + (end > state.cache.used ? 2 : 0);
#pragma unroll 1
    for (int task = warp; task < tasks; task += kWarps) {
      const int part = task - queries;
      const bool is_query = part < 0;
      const int head =
          is_query ? first_query + task : heads.queries + (part * heads.keys) + key_head;
      const int64_t index = (int64_t{blockIdx.z} * (heads.queries + (2 * heads.keys))) + head;
      const float* rotary = part == 1 || state.rotary.data == nullptr
                                ? nullptr
                                : state.rotary.data + (blockIdx.z * state.rotary.batch_stride);
      NormWeights norm = is_query ? heads.query_norm : heads.key_norm;
      if (part == 1) norm.gamma = nullptr;
      T* shared = reinterpret_cast<T*>(is_query ? token.queries[task] : token.key_and_value[part]);
      T* slot = (part == 0 ? keys : values) + (int64_t{state.cache.used} * heads.size);
      prepare_head<T>(static_cast<const T*>(attention.qkv) + (index * heads.size), heads.size,
                      nullptr, norm, rotary, [&](int i, float value) {
                        shared[i] = value;
                        if (!is_query && stores_token) slot[i] = value;
                      });
    }
    __syncthreads();
  }

  const TokenAttention& attention;
  const TokenState& state;
  int warp = this_warp();
  int key_head;
  T* keys;
  T* values;
  int first_query, queries;
  bool stores_token;
  int count;  // Of the splits that have keys.
  int begin, end;
};

}  // namespace ds_jit::generation
