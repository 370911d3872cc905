// What an extension asks of torch.
#pragma once

#include "basics.h"

namespace ds_jit::abi {

// A TensorOptions. Each member is -1 until it is set.
struct Options {
  signed char dtype = -1, device_type = -1, device_index = -1, layout = -1;
  signed char requires_grad = -1, pinned_memory = -1, memory_format = -1;
};

struct TensorFacts {
  static constexpr int kMaxRank = 16;

  void* data;
  Integer elements;
  int rank;
  signed char dtype, device_type, device_index;
  bool is_strided;
  Integer sizes[kMaxRank];
  Integer strides[kMaxRank];
};

using RangeCallback = DS_JIT_DETAIL_CALLBACK void (*)(Integer begin, Integer end, void* context);

}  // namespace ds_jit::abi

// clang-format off
#define DS_JIT_DETAIL_TORCH_IMPORTS(apply)                                              \
  apply(describe_tensor, Result(Object*, TensorFacts*))                                 \
  apply(parallel_for, void(Integer count, Integer grain, RangeCallback, void* context)) \
  apply(current_stream, Result(int gpu, void** stream))
// clang-format on
