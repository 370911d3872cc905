#include "kernels_src/ops/optimizers/cpu_tiles.h"

namespace ds_jit::optimizers {

template <class Weight, class Moment>
DS_JIT_KERNEL adagrad(int64_t index, const TableFor<Adagrad>& table, Step step) {
  update_tile<Adagrad, NearestRounding, Weight, Moment>(index, table, step);
}

template <class Weight, class Moment>
DS_JIT_KERNEL stochastic_adagrad(int64_t index, const TableFor<Adagrad>& table, Step step) {
  update_tile<Adagrad, StochasticRounding, Weight, Moment>(index, table, step);
}

}  // namespace ds_jit::optimizers
