// Defines the arguments of the token-dropping kernels. Both the kernels and the host compile this
// file. The kernels handle every dtype by moving words of `word_bytes` bytes, and sizes and strides
// are counted in those words.
#pragma once

namespace ds_jit::random_ltd {

// Gathers or scatters whole tokens between the full batch and the subset that `indices`, [batch,
// kept], selects.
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

// Sorts each row of `kept` indices with a counting sort, which uses a row of `tokens` counters.
struct TokenSort {
  int* indices;
  int* counts;
  int kept, tokens;
};

}  // namespace ds_jit::random_ltd
