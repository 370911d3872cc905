#include "kernels_src/ops/optimizers/cpu_tiles.h"

namespace ds_jit::optimizers {

// With a Copy type, the new weights are also written in that type.
template <class Weight, class Moment, class... Copy>
DS_JIT_KERNEL adam(int64_t index, const TableFor<Adam, Copy...>& table, Step step) {
  update_tile<Adam, NearestRounding, Weight, Moment, Copy...>(index, table, step);
}

template <class Weight, class Moment>
DS_JIT_KERNEL amsgrad(int64_t index, const TableFor<Amsgrad>& table, Step step) {
  update_tile<Amsgrad, NearestRounding, Weight, Moment>(index, table, step);
}

template <class Weight, class Moment>
DS_JIT_KERNEL undo_adam(int64_t index, const TableFor<UndoAdam>& table, Step step) {
  update_tile<UndoAdam, NearestRounding, Weight, Moment>(index, table, step);
}

template <class Weight, class Moment>
DS_JIT_KERNEL stochastic_adam(int64_t index, const TableFor<Adam>& table, Step step) {
  update_tile<Adam, StochasticRounding, Weight, Moment>(index, table, step);
}

template <class Weight, class Moment>
DS_JIT_KERNEL stochastic_amsgrad(int64_t index, const TableFor<Amsgrad>& table, Step step) {
  update_tile<Amsgrad, StochasticRounding, Weight, Moment>(index, table, step);
}

}  // namespace ds_jit::optimizers
