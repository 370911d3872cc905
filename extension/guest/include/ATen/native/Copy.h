#pragma once

#include <ATen/core/Tensor.h>

namespace at::native {

// Unlike libtorch's, it raises if elements of `to` are certain to share their memory.
inline void copy_ignoring_overlaps(const TensorBase& to, const TensorBase& from) {
  Tensor(to).copy_(Tensor(from));
}

}  // namespace at::native
