#include "kernels_src/ops/optimizers/rules.h"

namespace ds_jit::optimizers {

// A launch of its own, after every block has read the counters.
template <class T>
__global__ void count_step(const Counters counters, const Step step) {
  T* count = counters.addresses[threadIdx.x];
  if (!is_skipped(step)) *count = next_count(*count, counters.stochastic);
}

}  // namespace ds_jit::optimizers
