// What ATen has for kernels that walk strided tensors, on both devices.
#pragma once

#include <ds_jit/extension/half.h>

DS_JIT_DETAIL_BEGIN_BOTH_SIDES
namespace at::cuda::detail {

constexpr int CUDA_NUM_THREADS = 1024;

constexpr int GET_BLOCKS(int64_t count, int64_t threads = CUDA_NUM_THREADS) {
  return static_cast<int>((count + threads - 1) / threads);
}

template <class Element, class Index>
struct TensorInfo {
  static constexpr int kMaxRank = 25;

  Element* data;
  Index sizes[kMaxRank];
  Index strides[kMaxRank];
  int dims;
};

// A rank of -1 is read from the tensor.
template <class Element, class Index, int Rank>
struct IndexToOffset {
  static Index get(Index position, const TensorInfo<Element, Index>& tensor) {
    Index offset = 0;
    for (int axis = (Rank < 0 ? tensor.dims : Rank) - 1; axis > 0; --axis) {
      offset += (position % tensor.sizes[axis]) * tensor.strides[axis];
      position /= tensor.sizes[axis];
    }
    return offset + (position * tensor.strides[0]);
  }
};

}  // namespace at::cuda::detail
DS_JIT_DETAIL_END_BOTH_SIDES
