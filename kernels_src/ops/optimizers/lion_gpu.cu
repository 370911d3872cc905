#include "kernels_src/ops/optimizers/gpu_tiles.h"

namespace ds_jit::optimizers {

template <class T>
__global__ void lion(const TableFor<Lion> table, const Step step) {
  update_tile<Lion, NearestRounding, T>(table, step);
}

template <class T>
__global__ void stochastic_lion(const TableFor<Lion> table, const Step step) {
  update_tile<Lion, StochasticRounding, T>(table, step);
}

}  // namespace ds_jit::optimizers
