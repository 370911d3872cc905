// Parallel regions, what synchronises their threads, and the functions of <omp.h>.

#include <ds_jit/extension/imports.h>
#include <omp.h>
#include <strings.h>

#include <algorithm>
#include <chrono>
#include <cstdarg>
#include <cstdlib>
#include <utility>

#include "../precision.h"
#include "team.h"

// Calls function(thread, index, words[0], ..., words[count - 1]). The count is at least 4.
extern "C" void ds_jit_call_region(void* function, int* thread, int* index, void** words,
                                   long count);

asm(R"(
  .pushsection .text
ds_jit_call_region:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  test $1, %r8b
  jz 2f
  push %rax  # Keeps the stack aligned.
  jmp 2f
1:
  dec %r8
  push (%rcx,%r8,8)
2:
  cmp $4, %r8
  jg 1b
  mov %rdi, %rax
  mov %rsi, %rdi
  mov %rdx, %rsi
  mov 24(%rcx), %r9
  mov 16(%rcx), %r8
  mov (%rcx), %rdx
  mov 8(%rcx), %rcx
  call *%rax
  leave
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
  .popsection
)");

namespace ds_jit::extension::openmp {
namespace {

using abi::ThreadSetting;

thread_local Member* innermost = nullptr;

// Spinning saves a wake-up, but only while each thread has a processor.
int spins_for(int threads) {
  static const int processors = omp_get_num_procs();
  static const char* const policy = std::getenv("OMP_WAIT_POLICY");
  static const bool is_passive = policy != nullptr && strcasecmp(policy, "passive") == 0;
  return is_passive || threads > processors ? 100 : 100'000;
}

struct Region {
  void start() {
    const auto enter = [](void* self, int index, int size) {
      static_cast<Region*>(self)->take_part(index, size);
    };
    abi::ds_jit_run_team(asked_size, enter, this);
  }

  void take_part(int index, int size) {
    const FullPrecision precision;
    Member member{.team = team, .index = index, .size = size, .outer = &starter};
    Member* const before = std::exchange(innermost, &member);
    run(body, member);
    may_have_tasks ? member.barrier() : member.finish_all_tasks();
    innermost = before;
  }

  void (*run)(const void*, Member&);
  const void* body;
  Member& starter;
  int asked_size;
  bool may_have_tasks = has_seen_tasks;
  Team team;
};

// A team of one, for a region whose `if` is false.
struct Alone : private Team, Member {
  explicit Alone(Member* outer) : Member{.team = *this, .outer = outer} {}
};

// Clang gives each name of a critical section 32 zeroed bytes.
SmallLock& lock_in(void* bytes) { return *static_cast<SmallLock*>(bytes); }

const Member* ancestor_at(int level) {
  const Member* member = &Member::current();
  for (int steps = omp_get_level() - level; steps > 0 && member != nullptr; --steps) {
    member = member->outer;
  }
  return level > omp_get_level() ? nullptr : member;
}

}  // namespace

void run_region(void (*run)(const void*, Member&), const void* body) {
  Member& starter = Member::current();
  const int asked = std::exchange(starter.next_team_size, 0);
  Region region{.run = run,
                .body = body,
                .starter = starter,
                .asked_size = asked,
                .team = {.spins = spins_for(asked > 0 ? asked : omp_get_max_threads())}};
  abi::ds_jit_while_waiting([](void* self) { static_cast<Region*>(self)->start(); }, &region);
}

Member& Member::current() {
  if (innermost != nullptr) return *innermost;
  [[clang::no_destroy]] thread_local Alone alone(nullptr);
  return *(innermost = &alone);
}

void Member::barrier() {
  const unsigned passed = team.barriers_passed;
  if (++team.arrivals < size) return help_until_barrier_after(passed);
  finish_all_tasks();
  team.arrivals = 0;
  ++team.barriers_passed;
  team.notify();
}

extern "C" {

int __kmpc_global_thread_num(Location*) { return 0; }
void __kmpc_push_num_threads(Location*, int, int count) {
  Member::current().next_team_size = count;
}
void __kmpc_push_proc_bind(Location*, int, int /*placement*/) {}  // The threads are torch's.

void __kmpc_fork_call(Location*, int count, void* function, ...) {
  const int passed = std::max(count, 4);  // A function ignores those that it does not take.
  auto** const words = static_cast<void**>(__builtin_alloca(passed * sizeof(void*)));
  std::va_list given;
  va_start(given, function);
  for (int index = 0; index < count; ++index) words[index] = va_arg(given, void*);
  va_end(given);
  run_region([&](Member& member) {
    int number = member.index;
    ds_jit_call_region(function, &number, &number, words, passed);
  });
}

void __kmpc_serialized_parallel(Location*, int) {
  Member::current().next_team_size = 0;
  innermost = new Alone(innermost);
}

void __kmpc_end_serialized_parallel(Location*, int) {
  delete static_cast<Alone*>(std::exchange(innermost, innermost->outer));
}

void __kmpc_barrier(Location*, int) { Member::current().barrier(); }
void __kmpc_flush(Location*) { std::atomic_thread_fence(std::memory_order_seq_cst); }

int __kmpc_master(Location*, int) { return static_cast<int>(Member::current().index == 0); }
void __kmpc_end_master(Location*, int) {}
int __kmpc_masked(Location*, int, int index) {
  return static_cast<int>(Member::current().index == index);
}
void __kmpc_end_masked(Location*, int) {}

int __kmpc_single(Location*, int) {
  Member& member = Member::current();
  unsigned before = member.singles_met++;
  return static_cast<int>(member.team.singles_begun.compare_exchange_strong(before, before + 1));
}
void __kmpc_end_single(Location*, int) {}

void __kmpc_copyprivate(Location*, int, size_t /*bytes*/, void* own, void (*copy)(void*, void*),
                        int is_source) {
  Member& member = Member::current();
  if (is_source != 0) member.team.broadcast = own;
  member.barrier();
  if (is_source == 0) copy(own, member.team.broadcast);
  member.barrier();
}

void __kmpc_critical(Location*, int, void* name) { lock_in(name).lock(); }
void __kmpc_critical_with_hint(Location*, int, void* name, int /*hint*/) { lock_in(name).lock(); }
void __kmpc_end_critical(Location*, int, void* name) { lock_in(name).unlock(); }

// 1 tells the caller to add its own part to the total, and then to call the function that ends it.
int __kmpc_reduce(Location*, int, int, size_t, void*, void*, void* name) {
  return lock_in(name).lock(), 1;
}
int __kmpc_reduce_nowait(Location*, int, int, size_t, void*, void*, void* name) {
  return lock_in(name).lock(), 1;
}
void __kmpc_end_reduce(Location*, int, void* name) { lock_in(name).unlock(); }
void __kmpc_end_reduce_nowait(Location*, int, void* name) { lock_in(name).unlock(); }

// Cancellation is off, as it is by default in every runtime.
int __kmpc_cancel(Location*, int, int /*kind*/) { return 0; }
int __kmpc_cancellationpoint(Location*, int, int /*kind*/) { return 0; }
int __kmpc_cancel_barrier(Location*, int) { return Member::current().barrier(), 0; }
int omp_get_cancellation() noexcept { return 0; }

int omp_get_thread_num() noexcept { return Member::current().index; }
int omp_get_num_threads() noexcept { return Member::current().size; }
int omp_in_parallel() noexcept { return static_cast<int>(omp_get_active_level() > 0); }

int omp_get_level() noexcept {
  int level = 0;
  for (const Member* each = &Member::current(); each->outer != nullptr; each = each->outer) ++level;
  return level;
}

int omp_get_active_level() noexcept {
  int level = 0;
  for (const Member* each = innermost; each != nullptr; each = each->outer) {
    level += static_cast<int>(each->size > 1);
  }
  return level;
}

int omp_get_ancestor_thread_num(int level) noexcept {
  const Member* const member = ancestor_at(level);
  return member == nullptr ? -1 : member->index;
}

int omp_get_team_size(int level) noexcept {
  const Member* const member = ancestor_at(level);
  return member == nullptr ? -1 : member->size;
}

#define DS_JIT_GETTER(name) \
  int name() noexcept { return abi::ds_jit_thread_setting(ThreadSetting::name, 0); }
#define DS_JIT_SETTER(name) \
  void name(int value) noexcept { abi::ds_jit_thread_setting(ThreadSetting::name, value); }
DS_JIT_DETAIL_OPENMP_SETTINGS(DS_JIT_GETTER, DS_JIT_SETTER)
#undef DS_JIT_GETTER
#undef DS_JIT_SETTER

double omp_get_wtime() noexcept {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}
double omp_get_wtick() noexcept { return 1e-9; }

void omp_init_lock(omp_lock_t* lock) noexcept { *lock = {}; }
void omp_destroy_lock(omp_lock_t* /*lock*/) noexcept {}
void omp_set_lock(omp_lock_t* lock) noexcept { lock_in(lock).lock(); }
void omp_unset_lock(omp_lock_t* lock) noexcept { lock_in(lock).unlock(); }
int omp_test_lock(omp_lock_t* lock) noexcept { return static_cast<int>(lock_in(lock).try_lock()); }

void omp_init_nest_lock(omp_nest_lock_t* lock) noexcept { *lock = {}; }
void omp_destroy_nest_lock(omp_nest_lock_t* /*lock*/) noexcept {}

int omp_test_nest_lock(omp_nest_lock_t* lock) noexcept {
  const std::atomic_ref owner(lock->owner);
  if (owner != Member::current().task && !lock_in(&lock->lock).try_lock()) return 0;
  owner = Member::current().task;
  return ++lock->depth;
}

void omp_set_nest_lock(omp_nest_lock_t* lock) noexcept {
  const std::atomic_ref owner(lock->owner);
  if (owner != Member::current().task) lock_in(&lock->lock).lock();
  owner = Member::current().task;
  ++lock->depth;
}

void omp_unset_nest_lock(omp_nest_lock_t* lock) noexcept {
  if (--lock->depth > 0) return;
  std::atomic_ref(lock->owner).store(nullptr);
  lock_in(&lock->lock).unlock();
}

}  // extern "C"
}  // namespace ds_jit::extension::openmp
