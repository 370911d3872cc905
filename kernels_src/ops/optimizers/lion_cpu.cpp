#include "kernels_src/ops/optimizers/cpu_tiles.h"

namespace ds_jit::optimizers {

template <class Weight, class Moment>
DS_JIT_KERNEL lion(int64_t index, const TableFor<Lion>& table, Step step) {
  update_tile<Lion, Weight, Moment>(index, table, step);
}

}  // namespace ds_jit::optimizers
