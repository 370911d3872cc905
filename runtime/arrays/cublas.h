#pragma once

#include "platform/library.h"
#include "runtime/arrays/array.h"

namespace ds_jit::runtime {

// Matrix products in the cuBLAS that the framework has loaded, with a handle of the framework's.
// Going there directly lets float32 use tensor cores, as DeepSpeed's own build does, without
// changing a setting that the whole process shares.
class Cublas {
 public:
  explicit Cublas(int cuda_major);  // Throws UnavailableError.

  // As Framework::multiply. The handle's device must be current.
  void multiply(void* handle, const Array& left, const Array& right, float scale,
                const Array& output) const;

 private:
  using Stride = long long;
  int (*multiply_one_)(void*, int, int, int, int, int, const void*, const void*, int, int,
                       const void*, int, int, const void*, void*, int, int, int, int) = nullptr;
  int (*multiply_stack_)(void*, int, int, int, int, int, const void*, const void*, int, int, Stride,
                         const void*, int, int, Stride, const void*, void*, int, int, Stride, int,
                         int, int) = nullptr;
};

}  // namespace ds_jit::runtime
