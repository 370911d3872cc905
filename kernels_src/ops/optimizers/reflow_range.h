// Defines the elements that one launch of a Reflow kernel covers. Both the kernels and the host
// compile this file.
#pragma once

namespace ds_jit::optimizers {

// A launch has one index for each tile. A preview ends each tile with a fence, so they are long.
constexpr int kReflowTileElements = 8192;

struct ReflowRange {
  const void* gradients;
  float* weights;
  void* moments[2];
  void* output;  // In the gradients' type: a preview's new weights, or an accumulation's sums.
  long long length;
};

}  // namespace ds_jit::optimizers
