#include "kernels_src/ops/optimizers/gpu_tiles.h"

namespace ds_jit::optimizers {

template <class T>
__global__ void lion(const TableFor<Lion> table, const Step step) {
  update_tile<Lion, T>(table, step);
}

}  // namespace ds_jit::optimizers
