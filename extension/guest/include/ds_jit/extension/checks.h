// The checks of <ATen/TensorUtils.h>, and the settings of at::globalContext.
#pragma once

#include <ds_jit/extension/tensor.h>

namespace at {

using CheckedFrom = const char*;

struct TensorArg {
  TensorArg(const Tensor& tensor, const char* name, int pos)
      : tensor(tensor), name(name), pos(pos) {}
  const Tensor* operator->() const { return &tensor; }
  const Tensor& operator*() const { return tensor; }

  const Tensor& tensor;
  const char* name;
  int pos;
};

void checkDim(CheckedFrom from, const TensorArg& argument, int64_t rank);
void checkSize(CheckedFrom from, const TensorArg& argument, IntArrayRef sizes);
void checkSize(CheckedFrom from, const TensorArg& argument, int64_t axis, int64_t size);
void checkScalarType(CheckedFrom from, const TensorArg& argument, ScalarType type);
void checkContiguous(CheckedFrom from, const TensorArg& argument);
void checkSameGPU(CheckedFrom from, const TensorArg& a, const TensorArg& b);
void checkSameType(CheckedFrom from, const TensorArg& a, const TensorArg& b);
void checkSameSize(CheckedFrom from, const TensorArg& a, const TensorArg& b);

// These pass over undefined tensors.
void checkAllContiguous(CheckedFrom from, ArrayRef<TensorArg> arguments);
void checkAllSameGPU(CheckedFrom from, ArrayRef<TensorArg> arguments);
void checkAllSameType(CheckedFrom from, ArrayRef<TensorArg> arguments);
void checkAllSameSize(CheckedFrom from, ArrayRef<TensorArg> arguments);

bool canUse32BitIndexMath(const Tensor& tensor, int64_t limit = INT32_MAX);

struct Context {
  static bool deterministicAlgorithms();
  static bool allowTF32CuBLAS();
  static void alertNotDeterministic(std::string_view caller);
};
inline Context globalContext() { return {}; }

}  // namespace at
