// Defines the arguments of the Evoformer's attention kernels. Both the kernels and the host compile
// this file.
//
// Each entry of a batch has `sequences` that attend within themselves. A score gets two biases: the
// mask bias of its sequence and key, and the pair bias of its head, query and key.
#pragma once

#include "kernels_src/common/tile_bytes.h"

namespace ds_jit::evoformer {

// A block works on the scores of this many queries and keys at a time. Each warp has 16 rows.
constexpr int kTile = 64;
constexpr int kThreads = kTile / 16 * gpu::kWarp;

// One stage of shared memory is filled while the other is used.
constexpr int kStages = 2;

// All of these are contiguous and aligned to packets.
struct Inputs {
  const void *queries, *keys, *values;  // [batch, sequences, tokens, heads, head_size]
  const float* mask_bias;  // [batch, sequences, tiles * kTile], and -inf after the last token.
  const void* pair_bias;   // [batch, heads, tokens, pair_stride], or null.
  int sequences, tokens, heads, head_size;
  int tiles;  // How many cover a sequence.
  int pair_stride;
  float scale;
};

// The logarithm of each query's softmax denominator, as [batch, sequences, heads, stride]. It is
// +inf for a query that attends to nothing, so that every probability that follows from it is zero.
struct LogSumExp {
  float* data;
  int stride;
};

struct Forward {
  Inputs inputs;
  void* output;
  LogSumExp log_sum_exp;  // Its data may be null.
};

// What the first backward kernel leaves for the others, about one tile of one head's queries.
struct alignas(gpu::kPacketBytes) QueryStatistics {
  float log_sum_exp[kTile];
  // Beside a mask of -1e9, a float cannot hold the logarithm of the number of keys. This is what
  // the log-sum-exp has lost to rounding, in base 2.
  float remainder[kTile];
  float delta[kTile];  // The dot product of the output and its gradient.
};

struct Backward {
  Inputs inputs;
  const void *output, *output_grad;
  LogSumExp log_sum_exp;
  QueryStatistics* statistics;  // [batch, sequences, heads, tiles]
  void *query_grad, *key_grad, *value_grad;
  float* mask_grad_parts;  // [batch, sequences, heads, tokens], or null.
  float* pair_grad_parts;  // [batch, pair_parts, heads, tokens, tokens]
  int pair_parts;          // Each is the sum over a run of sequences.
};

// Makes the mask bias of `Inputs`.
struct MaskPadding {
  const void* mask_bias;  // Null for zeros.
  float* padded;
  long long rows, tokens, padded_tokens;
};

// Sums [rows, count, columns] over its middle axis.
struct PartSum {
  const float* parts;
  float* sums;
  long long rows, count, columns;
};

// The sizes of the structs in stages.h, from which the host works out a block's shared memory.
constexpr int tile_bytes(int columns) { return gpu::tile_bytes(kTile, columns); }
constexpr int key_tiles_bytes(int head_size) { return (2 * tile_bytes(head_size)) + (4 * kTile); }
constexpr int query_tiles_bytes(int head_size) {
  return (2 * tile_bytes(head_size)) + int{sizeof(QueryStatistics)};
}

}  // namespace ds_jit::evoformer
