// Tells whether what has been read of a tensor may have changed since.
#pragma once

namespace ds_jit::extension {

// Advances whenever Python has run, or an operator has written to a tensor.
extern unsigned long epoch;

inline void advance_epoch() { __atomic_add_fetch(&epoch, 1, __ATOMIC_RELAXED); }

inline bool is_current(const unsigned long& epoch_of_reading) {
  return __atomic_load_n(&epoch_of_reading, __ATOMIC_ACQUIRE) ==
         __atomic_load_n(&epoch, __ATOMIC_RELAXED);
}

}  // namespace ds_jit::extension
