#include "kernels_src/common/copy.h"
#include "kernels_src/common/words.h"

namespace ds_jit::gpu {

__global__ void copy(const Copy copy) {
  int64_t index = this_index();
  if (index >= copy.count) return;
  int64_t from = 0;
  int64_t to = 0;
  bool inside = true;
#pragma unroll
  for (int axis = kCopyAxes - 1; axis >= 0; --axis) {
    const int64_t position = axis == 0 ? index : take(index, copy.to.shape[axis]);
    inside = inside && position < copy.from.shape[axis];
    from += position * copy.from.strides[axis];
    to += position * copy.to.strides[axis];
  }
  move_word(copy.word_bytes, copy.to.data, to, inside ? copy.from.data : nullptr, from);
}

}  // namespace ds_jit::gpu
