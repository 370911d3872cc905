#include "kernels_src/ops/optimizers/cpu_tiles.h"

namespace ds_jit::optimizers {

template <class Weight, class Moment>
DS_JIT_KERNEL lion(int64_t index, const TableFor<Lion>& table, Step step) {
  update_tile<Lion, NearestRounding, Weight, Moment>(index, table, step);
}

template <class Weight, class Moment>
DS_JIT_KERNEL stochastic_lion(int64_t index, const TableFor<Lion>& table, Step step) {
  update_tile<Lion, StochasticRounding, Weight, Moment>(index, table, step);
}

}  // namespace ds_jit::optimizers
