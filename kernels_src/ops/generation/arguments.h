// Defines the arguments of the generation kernels. Both the kernels and the host compile this file.
// A null pointer stands for an absent operand, and untyped data has the kernel's dtype.
#pragma once

#include "kernels_src/ops/inference/arguments.h"

namespace ds_jit::generation {

using inference::Activation;

constexpr int kThreads = 256;
constexpr int kWarps = kThreads / gpu::kWarp;

struct NormWeights {
  const void* gamma;
  const void* beta;  // Null for an RMS norm, which also does not subtract the mean.
  float epsilon;
};

// Normalizes a batch of many rows, which each block of a projection would otherwise do anew.
struct RowNorm {
  const void* input;
  int columns;
  NormWeights norm;
  void* output;
};

// A block of a projection computes one or two tiles of outputs. Its warps share the inputs out in
// chunks, and a warp goes through a chunk in steps.
constexpr int kMaxRows = 16;
constexpr int kTileOutputs = 16;
constexpr int kStepBytes = 64;
constexpr int kMaxMatrices = 3;
constexpr int kMaxInputSplits = 4;

template <int Rows>
constexpr int kStepsInChunk = Rows == kMaxRows ? 4 : 8;

// output = activation(norm(input) * weights + biases) + residual, for up to kMaxRows rows. The
// matrices' outputs follow one another, unless the second is the gate of the first. The kernel for
// kMaxRows takes no norm.
struct Projection {
  struct Matrix {
    const void* weight;
    const void* bias;
    int outputs;
  };
  const void* input;
  int rows, inputs;
  NormWeights norm;
  Matrix matrices[kMaxMatrices];
  bool gated;
  Activation activation;
  const void* residual;
  void* output;
  int outputs;
  // Without a norm or a gate, the grid's second axis may split the inputs among blocks.
  float* partials;     // kThreads for each split of each tile.
  unsigned* arrivals;  // One for each block along the first axis.
};

constexpr int kMaxHeadSize = 128;

// What a layer does to its heads between the projection and attention. A token's row holds the
// query heads, then the key heads, and then the value heads.
struct Heads {
  int queries, keys, size;
  NormWeights query_norm, key_norm;
};

// For each token, the cosines of its angles and then their sines.
struct RotaryTable {
  const float* data;
  long long batch_stride;
};

// Keys and values as [2 * layers, batch, heads, capacity, size].
struct KvMemory {
  void* data;
  int batch, capacity;
  int used;  // The slot of the first new token.
};

// Prepares a prompt's queries in place, and moves its keys and values into the cache.
struct PromptHeads {
  void* qkv;
  const void* biases[3];
  Heads heads;
  RotaryTable rotary;
  KvMemory cache;
  int layer, tokens;
};

// What differs from one token to the next. It lies in the GPU's memory, so that a graph is tied
// to no position and to no sequence.
struct TokenState {
  KvMemory cache;
  RotaryTable rotary;
  const void* mask;  // For each slot of the cache, zero if it is padding.
  long long mask_stride;
  bool mask_is_int64;  // Otherwise it has bytes.
};

// Sets the graph's inputs.
struct TokenStart {
  TokenState state;
  TokenState* state_of_graph;
  const void* embeddings;
  void* embeddings_of_graph;
  int packets;
  unsigned* arrivals;
  int arrival_count;
};

// Several blocks share a long sequence, and the last of them to finish merges their results.
constexpr int kLeastKeysInSplit = 256;
constexpr int kMostSplits = 16;
constexpr int kKeyLanes = 8;

// With 16-bit types, a block serves this many query heads that share their keys. With float32 it
// serves one.
constexpr int kSharedQueries = 8;

// Room for what one split finds for one query: its weighted values, their peak and their total.
constexpr int kPartialFloats = kMaxHeadSize + 2;

// The grid is [splits, key heads * blocks_in_group, batch].
struct TokenAttention {
  const TokenState* state;
  const void* qkv;
  Heads heads;
  int layer;
  int window;  // How many keys a query sees, up to its own; 0 for all.
  float scale;
  int blocks_in_group;
  void* partials;
  unsigned* arrivals;
  void* output;
};

struct RotaryAngles {
  const long long* positions;
  const void* frequencies;
  long long count;  // Of angles.
  int pairs;
  float scale;
  float* table;
};

}  // namespace ds_jit::generation
