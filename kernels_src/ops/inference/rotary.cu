#include "kernels_src/ops/inference/rotary.h"

namespace ds_jit::inference {

// A thread has one pair of one token, in every gridDim.y'th head.
template <class T>
__global__ void rotate(const Rotation rotation) {
  const int64_t index = (int64_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  const int pairs = rotation.rotary.size / 2;
  const int token = static_cast<int>(index / pairs % rotation.tokens);
  const int64_t entry = index / pairs / rotation.tokens;
  if (entry >= rotation.batch) return;

  const PairRotation pair(rotation.rotary, static_cast<int>(index % pairs),
                          rotation.first_position + token);
  T* heads = static_cast<T*>(rotation.data) + (entry * rotation.batch_stride) +
             (token * rotation.token_stride);
  for (int64_t head = blockIdx.y; head < rotation.heads; head += gridDim.y) {
    pair.apply(heads + (head * rotation.head_stride));
  }
}

}  // namespace ds_jit::inference
