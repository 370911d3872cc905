// Looks tokens up in a batch's tables. Those are on the GPU, where the host cannot check them.
#pragma once

#include "kernels_src/common/packet.h"
#include "kernels_src/ops/ragged/arguments.h"

namespace ds_jit::ragged {

// Ends the launch with a CUDA error, as a bad index does in torch.
__forceinline__ void require(bool holds) {
  if (!holds) __trap();
}

__forceinline__ int checked_index(int index, int64_t count) {
  require(index >= 0 && index < count);
  return index;
}

// Each tensor may have its own number of rows that only pad the batch.
__forceinline__ bool is_padding(const Batch& batch, int64_t token) {
  const int tokens = batch.size->tokens;
  require(tokens <= batch.most_tokens);
  return token >= tokens;
}

struct TokenPlace {
  __forceinline__ TokenPlace(const Batch& batch, int token)
      : sequence(checked_index(batch.sequence_of_token[token], batch.most_sequences)),
        position(batch.sequences[sequence].cached_tokens + token -
                 batch.sequences[sequence].first_token) {}

  int sequence, position;
};

// Returns the first head of the token at this position of its sequence.
template <class T>
__forceinline__ T* cached_token(const PagedCache& cache, const Pages& pages, PageTable table,
                                unsigned position) {
  const int page = checked_index(table[position >> cache.log2_page_size], cache.pages);
  return static_cast<T*>(pages.data) + (page * pages.page_stride) +
         ((position & (cache.page_size - 1)) * pages.token_stride);
}

}  // namespace ds_jit::ragged
