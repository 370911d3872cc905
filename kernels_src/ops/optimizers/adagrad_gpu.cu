#include "kernels_src/ops/optimizers/gpu_tiles.h"

namespace ds_jit::optimizers {

template <class T>
__global__ void adagrad(const TableFor<Adagrad> table, const Step step) {
  update_tile<Adagrad, T>(table, step);
}

}  // namespace ds_jit::optimizers
