#include "kernels_src/ops/optimizers/gpu_tiles.h"

namespace ds_jit::optimizers {

template <class T>
__global__ void adam(const TableFor<Adam> table, const Step step) {
  update_tile<Adam, NearestRounding, T>(table, step);
}

template <class T>
__global__ void amsgrad(const TableFor<Amsgrad> table, const Step step) {
  update_tile<Amsgrad, NearestRounding, T>(table, step);
}

template <class T>
__global__ void stochastic_adam(const TableFor<Adam> table, const Step step) {
  update_tile<Adam, StochasticRounding, T>(table, step);
}

template <class T>
__global__ void stochastic_amsgrad(const TableFor<Amsgrad> table, const Step step) {
  update_tile<Amsgrad, StochasticRounding, T>(table, step);
}

}  // namespace ds_jit::optimizers
