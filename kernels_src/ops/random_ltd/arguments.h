// What the token-dropping kernels take. Both they and the host compile this file. They serve every
// dtype, by moving words of `word_bytes`; extents and strides count those.
#pragma once

namespace ds_jit::random_ltd {

// Moves whole tokens between all of a batch and those that `indices`, [batch, kept], choose.
struct TokenMove {
  struct Side {
    void* data;
    long long batch_stride, token_stride;
  };
  Side all, chosen;
  const int* indices;
  long long batch, kept, tokens, words;
  int word_bytes;
  bool gathers;
};

// Keeps the rows and columns of masks, [batch, tokens, tokens], that each layer's indices choose.
struct MaskGather {
  const void* masks;
  const int* indices;
  void* output;
  long long layers, batch, kept, tokens;
  int word_bytes;
};

// Sorts each row of `kept` indices, by counting them in a row of `tokens` counters.
struct TokenSort {
  int* indices;
  int* counts;
  int kept, tokens;
};

}  // namespace ds_jit::random_ltd
