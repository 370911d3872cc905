#include "kernels_src/ops/optimizers/gpu_tiles.h"

namespace ds_jit::optimizers {

template <class T>
__global__ void adagrad(const TableFor<Adagrad> table, const Step step) {
  update_tile<Adagrad, NearestRounding, T>(table, step);
}

template <class T>
__global__ void stochastic_adagrad(const TableFor<Adagrad> table, const Step step) {
  update_tile<Adagrad, StochasticRounding, T>(table, step);
}

}  // namespace ds_jit::optimizers
