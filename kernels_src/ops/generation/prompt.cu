// Prepares a prompt's heads for attention. A warp has one head of one token.
#include "kernels_src/ops/generation/heads.h"

namespace ds_jit::generation {

// The grid is [batch * tokens, heads / kWarps].
template <class T>
__global__ void __launch_bounds__(kThreads) prepare_prompt(const PromptHeads prompt) {
  const Heads& heads = prompt.heads;
  const int count = heads.queries + (2 * heads.keys);
  const int index = static_cast<int>((blockIdx.y * kWarps) + (threadIdx.x / kWarp));
  if (index >= count) return;
  const int64_t entry = blockIdx.x / prompt.tokens;
  const int64_t token = blockIdx.x % prompt.tokens;
  T* source = static_cast<T*>(prompt.qkv) + (((int64_t{blockIdx.x} * count) + index) * heads.size);

  const bool is_query = index < heads.queries;
  const bool is_value = index >= heads.queries + heads.keys;
  const int head = is_query ? index : (index - heads.queries) % heads.keys;
  const auto for_this_head = [&](auto query, auto key, auto value) {
    if (is_query) return query;
    return is_value ? value : key;
  };
  const T* bias =
      static_cast<const T*>(for_this_head(prompt.biases[0], prompt.biases[1], prompt.biases[2]));
  const float* rotary =
      is_value || prompt.rotary.data == nullptr
          ? nullptr
          : prompt.rotary.data + (entry * prompt.rotary.batch_stride) + (token * heads.size);
  T* destination =
      is_query ? source
               : slots_of<T>(prompt.cache, heads, prompt.layer, is_value ? 1 : 0, entry, head) +
                     ((prompt.cache.used + token) * heads.size);
  prepare_head(source, heads.size, bias == nullptr ? nullptr : bias + (head * heads.size),
               for_this_head(heads.query_norm, heads.key_norm, NormWeights{}), rotary,
               [&](int i, float value) { destination[i] = value; });
}

}  // namespace ds_jit::generation
