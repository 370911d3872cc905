// Defines the arguments of the kernels for ragged batches. Both the kernels and the host compile
// this file. Every row is made of whole, aligned packets, and strides count elements.
#pragma once

#include "kernels_src/common/shapes.h"
#include "kernels_src/ops/ragged/batch.h"

namespace ds_jit::ragged {

struct Rows {
  void* data;
  long long stride;
};

struct Table {
  const void* data;
  long long rows;
};

struct Embedding {
  void* output;
  const void* token_ids;
  bool has_long_ids;
  Table words, positions;  // The data of `positions` may be null.
  int position_offset;
  Batch batch;
  gpu::Matrix matrix;
};

// Kernels that only move rows take them as 32-bit words, and their matrices count those.
struct LastTokens {
  void* output;
  Table tokens;
  Batch batch;
  gpu::Matrix matrix;
};

// The keys or the values of one layer. The heads of a token are adjacent.
struct Pages {
  void* data;
  long long page_stride, token_stride;
};

struct PagedCache {
  Pages keys, values;
  int pages;
  int page_size, log2_page_size;
  int heads, head_size;
};

constexpr int kMaxHeadSize = 256;
constexpr int kAppendThreads = 128;

struct Rotary {
  int size;  // How many of a head's elements are rotated. It may be zero.
  float theta;
  const void* frequencies;  // If they are given, they replace `theta`.
  bool has_float_frequencies;
};

struct CacheAppend {
  Rows queries, keys, values;
  int query_heads;  // Zero if nothing is rotated.
  PagedCache cache;
  Rotary rotary;
  Batch batch;
  int blocks_per_token;
};

struct PagedAttention {
  Rows output, queries;
  int tokens;
  int group;  // The number of query heads that share a head of the cache.
  PagedCache cache;
  const Atom* atoms;
  int atom_count;
  int row_tiles;  // The number of blocks that share an atom's queries for one head of the cache.
  float scale;    // It includes log2(e).
  int window;     // The most keys that a token sees, including its own.
  bool is_causal;
  bool decodes_apart;  // The atoms of one token are left to the decoding kernel.

  // When decoding, so many blocks may share the keys. They then leave their results in `partials`:
  // [atom, query head, split, head_size + kPartialTail].
  int splits;
  float* partials;
};

constexpr int kMaxSplits = 64;
constexpr int kPartialTail = 8;  // The logarithm of the weights' sum, and a gap for alignment.

// Each token has `top_k` choices. A choice is an expert, and an offset among that expert's tokens.
struct Choices {
  int* experts;
  int* offsets;
  int* expert_counts;
  int expert_count, top_k;
};

struct Gating {
  const void* logits;
  float* scores;
  Choices choices;
  const BatchSize* size;
  int tokens;
};

// A slot is a row of `by_expert`, which has the tokens of each expert together.
struct ExpertScatter {
  void* by_expert;
  const void* tokens;
  int* slots;
  long long* expert_ends;
  Choices choices;
  gpu::Matrix matrix;
};

struct ExpertGather {
  void* tokens;
  const void* by_expert;
  const int* slots;
  const float* scores;
  int* expert_counts;
  int expert_count, top_k;
  bool normalizes;
  gpu::Matrix matrix;
};

// The numbers are DeepSpeed's.
enum class Activation : unsigned char { kGelu = 0, kRelu = 1, kSilu = 2, kIdentity = 6 };

// output = activation(input * weights * scales + biases), each row with its own expert's.
struct GroupedProduct {
  void* output;                  // [rows, columns]
  const void* input;             // [rows, depth]
  const void* weights;           // [experts, depth, columns]
  const void* scales;            // [experts, columns], for integer weights.
  const void* biases;            // [experts, columns], or null.
  const long long* expert_ends;  // Null if there is only one matrix.
  int experts, rows, depth, columns;
  Activation activation;
};

}  // namespace ds_jit::ragged
