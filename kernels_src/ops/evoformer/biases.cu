// Prepares the mask bias for the attention kernels, and sums the parts of the biases' gradients.

#include "kernels_src/common/words.h"
#include "kernels_src/ops/evoformer/arguments.h"

namespace ds_jit::evoformer {

// With -inf for the keys that fill up the last tile, no other kernel has to look for its end.
template <class T>
__global__ void pad_mask(const MaskPadding padding) {
  int64_t row = gpu::this_index();
  const int64_t key = gpu::take(row, padding.padded_tokens);
  if (row >= padding.rows) return;

  float bias = 0;
  if (key >= padding.tokens) {
    bias = -INFINITY;
  } else if (padding.mask_bias != nullptr) {
    bias = static_cast<const T*>(padding.mask_bias)[(row * padding.tokens) + key];
  }
  padding.padded[gpu::this_index()] = bias;
}

__global__ void sum_parts(const PartSum sum) {
  int64_t row = gpu::this_index();
  const int64_t column = gpu::take(row, sum.columns);
  if (row >= sum.rows) return;

  const float* parts = sum.parts + (row * sum.count * sum.columns) + column;
  float total = 0;
  for (int64_t part = 0; part < sum.count; ++part) total += parts[part * sum.columns];
  sum.sums[gpu::this_index()] = total;
}

}  // namespace ds_jit::evoformer
