// Stands in for <omp.h>. OpenMP's pragmas are ignored, which runs each region on one thread.
#pragma once

#include <ds_jit/extension/imports.h>

inline int omp_get_thread_num() { return 0; }
inline int omp_get_num_threads() { return 1; }
inline int omp_get_max_threads() { return 1; }
inline int omp_in_parallel() { return 0; }
inline void omp_set_num_threads(int /*threads*/) {}
inline double omp_get_wtime() {
  return 1e-9 * static_cast<double>(ds_jit::abi::ds_jit_nanoseconds(true));
}
