// The state behind the calls that Clang makes for OpenMP's pragmas. The threads are torch's, whose
// own runtime has other entry points on Linux, and another calling convention on Windows.
#pragma once

#include <cstdint>
#include <vector>

#include "../standard/futex.h"

namespace ds_jit::extension::openmp {

struct Location;  // Of a pragma. Clang passes it first, and then a thread's number: neither is
                  // used.

// The values of omp_sched_t.
enum class Schedule : unsigned char { kStatic = 1, kDynamic, kGuided, kAutomatic };

// What the threads share of a loop whose iterations are handed out as it runs.
struct alignas(64) SharedLoop {
  std::atomic<uint64_t> round;  // How many loops have used this before.
  std::atomic<uint64_t> next, next_in_order;
  std::atomic<int> finished_threads;
};

// A thread's view of such a loop. Iterations count from 0.
struct Loop {
  SharedLoop* shared;
  Schedule schedule;
  uint64_t start, count, chunk;
  uint64_t chunks_taken, iteration;
  bool has_passed_turn;
};

struct TaskGroup {
  TaskGroup* outer;
  std::atomic<int> unfinished;
};

struct alignas(64) Task {
  Task* parent = nullptr;
  TaskGroup* group = nullptr;    // That its new children join.
  std::atomic<int> holders = 1;  // Itself, and each unfinished child.
  int flags = 0;
  size_t bytes = 0;
};

struct Team {
  static constexpr size_t kLoopsAtOnce = 8;

  // Whatever makes `is_done` true is followed by a call of `notify`.
  template <class Condition>
  void wait_until(const Condition& is_done) {
    for (int spin = 0; spin < spins; ++spin) {
      if (is_done()) return;
      __builtin_ia32_pause();
    }
    ++sleepers;
    for (unsigned seen = events; !is_done(); seen = events) wait_while_equal(events, seen);
    --sleepers;
  }

  void notify() {
    if (sleepers == 0) return;
    ++events;
    wake_waiters(events);
  }

  int spins = 0;
  Word events;
  std::atomic<int> sleepers;

  std::atomic<int> arrivals;
  std::atomic<unsigned> barriers_passed;
  std::atomic<unsigned> singles_begun;
  void* broadcast = nullptr;
  SharedLoop loops[kLoopsAtOnce]{};

  SmallLock queue_lock;
  std::vector<Task*> queue;
  std::atomic<unsigned> tasks_queued;  // Ever.
  std::atomic<int> unfinished_tasks;
};

// A thread in a team. Outside any region, each thread is the only member of a team of its own.
struct Member {
  static Member& current();

  void barrier();
  void finish_all_tasks();
  void help_until_barrier_after(unsigned barriers_passed);

  Team& team;
  int index = 0, size = 1;
  Member* outer = nullptr;  // Who started the region.
  int next_team_size = 0;
  unsigned singles_met = 0;
  uint64_t loops_met = 0;
  Loop loop{};
  Task implicit_task;
  Task* task = &implicit_task;
};

void run_region(void (*run)(const void* body, Member&), const void* body);

// Calls `body` with each member of a new team, on that member's thread.
template <class Body>
void run_region(const Body& body) {
  run_region([](const void* erased, Member& each) { (*static_cast<const Body*>(erased))(each); },
             &body);
}

// Until then, a region ends without a barrier of its own.
inline std::atomic<bool> has_seen_tasks;

}  // namespace ds_jit::extension::openmp
