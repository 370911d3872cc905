// OpenMP's functions for the host. As with GCC, they need no flag: only the pragmas do.
#pragma once

#ifdef __cplusplus
#define DS_JIT_DETAIL_NOTHROW noexcept
extern "C" {
#else
#define DS_JIT_DETAIL_NOTHROW
#endif

// NOLINTBEGIN(modernize-use-using): C includes this too.
typedef struct {
  unsigned state;
} omp_lock_t;

typedef struct {
  omp_lock_t lock;
  int depth;
  void* owner;
} omp_nest_lock_t;

typedef enum omp_sched_t {
  omp_sched_static = 1,
  omp_sched_dynamic,
  omp_sched_guided,
  omp_sched_auto,
  omp_sched_monotonic = 0x80000000U
} omp_sched_t;
// NOLINTEND(modernize-use-using)

int omp_get_thread_num(void) DS_JIT_DETAIL_NOTHROW;
int omp_get_num_threads(void) DS_JIT_DETAIL_NOTHROW;
int omp_in_parallel(void) DS_JIT_DETAIL_NOTHROW;
int omp_in_final(void) DS_JIT_DETAIL_NOTHROW;
int omp_get_level(void) DS_JIT_DETAIL_NOTHROW;
int omp_get_active_level(void) DS_JIT_DETAIL_NOTHROW;
int omp_get_ancestor_thread_num(int level) DS_JIT_DETAIL_NOTHROW;
int omp_get_team_size(int level) DS_JIT_DETAIL_NOTHROW;

int omp_get_num_procs(void) DS_JIT_DETAIL_NOTHROW;
int omp_get_thread_limit(void) DS_JIT_DETAIL_NOTHROW;
int omp_get_cancellation(void) DS_JIT_DETAIL_NOTHROW;
int omp_get_max_threads(void) DS_JIT_DETAIL_NOTHROW;
void omp_set_num_threads(int value) DS_JIT_DETAIL_NOTHROW;
int omp_get_dynamic(void) DS_JIT_DETAIL_NOTHROW;
void omp_set_dynamic(int value) DS_JIT_DETAIL_NOTHROW;
int omp_get_nested(void) DS_JIT_DETAIL_NOTHROW;
void omp_set_nested(int value) DS_JIT_DETAIL_NOTHROW;
int omp_get_max_active_levels(void) DS_JIT_DETAIL_NOTHROW;
void omp_set_max_active_levels(int value) DS_JIT_DETAIL_NOTHROW;
void omp_get_schedule(omp_sched_t* kind, int* chunk) DS_JIT_DETAIL_NOTHROW;
void omp_set_schedule(omp_sched_t kind, int chunk) DS_JIT_DETAIL_NOTHROW;

double omp_get_wtime(void) DS_JIT_DETAIL_NOTHROW;
double omp_get_wtick(void) DS_JIT_DETAIL_NOTHROW;

void omp_init_lock(omp_lock_t* lock) DS_JIT_DETAIL_NOTHROW;
void omp_destroy_lock(omp_lock_t* lock) DS_JIT_DETAIL_NOTHROW;
void omp_set_lock(omp_lock_t* lock) DS_JIT_DETAIL_NOTHROW;
void omp_unset_lock(omp_lock_t* lock) DS_JIT_DETAIL_NOTHROW;
int omp_test_lock(omp_lock_t* lock) DS_JIT_DETAIL_NOTHROW;
void omp_init_nest_lock(omp_nest_lock_t* lock) DS_JIT_DETAIL_NOTHROW;
void omp_destroy_nest_lock(omp_nest_lock_t* lock) DS_JIT_DETAIL_NOTHROW;
void omp_set_nest_lock(omp_nest_lock_t* lock) DS_JIT_DETAIL_NOTHROW;
void omp_unset_nest_lock(omp_nest_lock_t* lock) DS_JIT_DETAIL_NOTHROW;
int omp_test_nest_lock(omp_nest_lock_t* lock) DS_JIT_DETAIL_NOTHROW;

#ifdef __cplusplus
}
#endif
#undef DS_JIT_DETAIL_NOTHROW
