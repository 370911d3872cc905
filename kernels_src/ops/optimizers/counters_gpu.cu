#include "kernels_src/ops/optimizers/rules.h"

namespace ds_jit::optimizers {

// A launch of its own, after every block has read the counters.
template <class T>
__global__ void count_step(const Counters counters, const Step step) {
  if (!is_skipped(step)) *counters.addresses[threadIdx.x] += T{1};
}

}  // namespace ds_jit::optimizers
