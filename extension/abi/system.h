// What an extension's C library asks of the operating system, and of torch's threads.
#pragma once

#include "basics.h"

// The functions of <omp.h> that read or change a setting of the runtime that torch has loaded.
// clang-format off
#define DS_JIT_DETAIL_OPENMP_SETTINGS(getter, setter)                 \
  getter(omp_get_num_procs) getter(omp_get_thread_limit)              \
  getter(omp_get_max_threads) setter(omp_set_num_threads)             \
  getter(omp_get_dynamic) setter(omp_set_dynamic)                     \
  getter(omp_get_nested) setter(omp_set_nested)                       \
  getter(omp_get_max_active_levels) setter(omp_set_max_active_levels)
// clang-format on

namespace ds_jit::abi {

enum class ThreadSetting : unsigned char {
  kGetTorchsThreads,
  kSetTorchsThreads,
#define DS_JIT_DETAIL_NAME(name) name,
  // NOLINTNEXTLINE(readability-identifier-naming): OpenMP's names.
  DS_JIT_DETAIL_OPENMP_SETTINGS(DS_JIT_DETAIL_NAME, DS_JIT_DETAIL_NAME)
#undef DS_JIT_DETAIL_NAME
};

// Linux's struct tm.
struct LocalTime {
  int second, minute, hour, day, month, year, day_of_week, day_of_year, is_summer;
  Integer seconds_east;
  const char* zone;
};

using Work = DS_JIT_DETAIL_CALLBACK void (*)(void* context);
using TeamWork = DS_JIT_DETAIL_CALLBACK void (*)(void* context, int index, int size);

}  // namespace ds_jit::abi

// clang-format off
#define DS_JIT_DETAIL_SYSTEM_IMPORTS(apply)                                                  \
  apply(allocate, void*(Integer bytes))                                                      \
  apply(deallocate, void(void*))                                                             \
  /* These two return minus Linux's error number if they fail. */                            \
  apply(linux_call, Integer(Integer number, const Integer* six_arguments))                   \
  apply(resolve_path, Integer(const char* path, char* result))                               \
  apply(change_variable, bool(const char* name, const char* value))                          \
  apply(to_local_time, bool(Integer seconds, LocalTime*))                                    \
  apply(from_local_time, Integer(const LocalTime*))                                          \
  apply(processor_count, int())                                                              \
  apply(has_backslashes, bool())                                                             \
  apply(start_thread, bool(Integer stack_bytes, Work, void* context))                        \
  /* A pointer for each thread, at first null. `at_end` is given it if the thread ends. */   \
  apply(this_thread, void*())                                                                \
  apply(set_this_thread, void(void* record, Work at_end))                                    \
  /* On torch's threads. A size of 0 is OpenMP's default, and a team may be smaller. */      \
  apply(run_team, void(int size, TeamWork, void* context))                                   \
  apply(thread_setting, int(ThreadSetting, int value))

// Runs work that waits for other threads, which may need the GIL.
#define DS_JIT_DETAIL_WAITING_IMPORTS(apply) apply(while_waiting, void(Work, void* context))
// clang-format on
