#include <assert.h>  // NOLINT(modernize-deprecated-headers)

#include "kernels_src/common/words.h"
#include "kernels_src/ops/random_ltd/arguments.h"

namespace ds_jit::random_ltd {

using gpu::move_word, gpu::take, gpu::this_index;

// As in torch, a bad index is a device-side assertion: to raise, the host would have to wait.
__forceinline__ int checked(int index, int64_t tokens) {
  assert(index >= 0 && index < tokens && "give token indices below the sequence length");
  return index;
}

__global__ void move_tokens(const TokenMove move) {
  int64_t entry = this_index();
  const int64_t word = take(entry, move.words);
  const int64_t slot = take(entry, move.kept);
  if (entry >= move.batch) return;

  const auto index_in = [&](const TokenMove::Side& side, int64_t token) {
    return (entry * side.batch_stride) + (token * side.token_stride) + word;
  };
  const int token = checked(move.indices[(entry * move.kept) + slot], move.tokens);
  const int64_t all = index_in(move.all, token);
  const int64_t chosen = index_in(move.chosen, slot);
  if (move.gathers) {
    move_word(move.word_bytes, move.chosen.data, chosen, move.all.data, all);
  } else {
    move_word(move.word_bytes, move.all.data, all, move.chosen.data, chosen);
  }
}

__global__ void gather_masks(const MaskGather gather) {
  int64_t mask = this_index();
  const int64_t column = take(mask, gather.kept);
  const int64_t row = take(mask, gather.kept);
  if (mask >= gather.layers * gather.batch) return;

  const int* indices = gather.indices + (mask * gather.kept);
  const int64_t line = (mask % gather.batch * gather.tokens) + checked(indices[row], gather.tokens);
  move_word(gather.word_bytes, gather.output, this_index(), gather.masks,
            (line * gather.tokens) + checked(indices[column], gather.tokens));
}

// A block has one row, and each of its threads a run of the possible values.
__global__ void sort_tokens(const TokenSort sort) {
  const int thread = static_cast<int>(threadIdx.x);
  int* indices = sort.indices + (int64_t{blockIdx.x} * sort.kept);
  int* counts = sort.counts + (int64_t{blockIdx.x} * sort.tokens);
  const int run = (sort.tokens + gpu::kWordThreads - 1) / gpu::kWordThreads;
  const int first = thread * run;
  const int end = min(first + run, sort.tokens);

  for (int token = thread; token < sort.tokens; token += gpu::kWordThreads) counts[token] = 0;
  __syncthreads();
  for (int i = thread; i < sort.kept; i += gpu::kWordThreads) {
    atomic_add(&counts[checked(indices[i], sort.tokens)], 1);
  }
  __syncthreads();

  __shared__ int in_run[gpu::kWordThreads];
  int total = 0;
  for (int token = first; token < end; ++token) total += counts[token];
  in_run[thread] = total;
  __syncthreads();

  int slot = 0;
  for (int earlier = 0; earlier < thread; ++earlier) slot += in_run[earlier];
  for (int token = first; token < end; ++token) {
    for (int left = counts[token]; left > 0; --left) indices[slot++] = token;
  }
}

}  // namespace ds_jit::random_ltd
