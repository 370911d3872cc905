// Defines the arguments of the inference kernels. Both the kernels and the host compile this file.
// Matrices are row-major, a null pointer stands for an absent operand, and all data has the
// kernel's dtype.
#pragma once

#include "kernels_src/common/shapes.h"

namespace ds_jit::inference {

enum class Activation : unsigned char { kNone, kRelu, kTanhGelu, kExactGelu, kSilu };

constexpr int kMaxTerms = 3;
constexpr int kMaxBiases = 2;

// output = activation(the sum of weight * factors * term, plus bias_weight * the biases)
struct Sum {
  struct Term {
    const void* data;
    const void* factors;  // One for each column.
    float weight;
  };
  gpu::Matrix matrix;
  Term terms[kMaxTerms];
  const void* biases[kMaxBiases];
  float bias_weight;
  Activation activation;
  void* output;
};

// A row of the input is twice as wide as the matrix: the values, then their gates.
struct Gating {
  gpu::Matrix matrix;
  const void* input;
  const void* bias;
  Activation activation;
  void* output;
};

// Normalizes input + residual + bias.
struct Normalization {
  gpu::Matrix matrix;
  const void* input;
  const void* residual;
  const void* bias;
  const void* gamma;
  const void* beta;  // Null for an RMS norm, which also does not subtract the mean.
  float epsilon;
  void* sum;
  void* output;
};

constexpr int kMatvecRows = 4;
constexpr int kMatvecThreads = 512;
constexpr int kMatvecWarps = kMatvecThreads / gpu::kWarp;
constexpr int kMaxStripColumns = 64;
constexpr int kMatvecScratchBytes = kMatvecWarps * kMatvecRows * kMaxStripColumns * 4;

// A matrix product whose input has only a few rows, fused with a norm or gate before it and a bias
// and activation after it.
struct Matvec {
  Normalization source;  // If gamma is null, the input is not normalized, but may be gated.
  Activation gate;
  const void* weight;
  int outputs;
  int strip;            // How many packets of outputs a block computes, for a weight of [in, out].
  const float* scales;  // For an int8 weight: one for each `outputs_per_scale`.
  int outputs_per_scale;
  const void* bias;
  Activation activation;
  void* output;
};

struct Rotary {
  int size;  // How many of a head's elements are rotated; 0 for none.
  bool in_halves;
  float theta;
};

// Applies the rotary embedding to [batch, heads, tokens, size] in place.
struct Rotation {
  Rotary rotary;
  void* data;
  long long batch_stride, head_stride, token_stride;
  long long batch;
  int heads, tokens;
  int first_position;
};

// Added to attention scores of [batch, heads, queries, keys].
struct ScoreBias {
  const void* data;
  long long batch_stride, head_stride, query_stride;
};

struct Scoring {
  float scale;
  ScoreBias mask;
  ScoreBias alibi;
  int window;  // How many keys a query sees, up to its own; 0 for all.
  bool causal;
};

// A softmax in place. The matrix may cover only a range of the scores' rows, and its rows may be
// padded beyond the number of keys.
struct Softmax {
  gpu::Matrix matrix;
  void* scores;
  long long first_row;
  int heads, queries, keys;
  Scoring scoring;
};

constexpr int kDecodeThreads = 512;
constexpr int kDecodeLanes = 8;
constexpr int kMaxHeadSize = gpu::kWarp * kDecodeLanes;

// Attention for one new token of each batch entry. Keys and values are [batch, kv_heads, capacity,
// padded_size].
struct Decoding {
  const void* qkv;
  void* keys;
  void* values;
  void* output;
  int heads, kv_heads, head_size, padded_size;
  int capacity, position;
  int threads_per_key;
  Rotary rotary;
  Scoring scoring;
};

}  // namespace ds_jit::inference
