// OpenMP's tasks, in one queue for each team.

#include <omp.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <new>
#include <utility>

#include "team.h"

namespace ds_jit::extension::openmp {
namespace {

constexpr int kIsFinal = 2, kHasDestructors = 8;

// What Clang sees of a task. It follows the Task, and its variables follow it.
struct Closure {
  Task& task() { return reinterpret_cast<Task*>(this)[-1]; }

  void* shared_variables;
  int (*run)(int, Closure*);
  int part;
  int (*destroy)(int, Closure*);
};

Closure* closure_of(Task& task) { return reinterpret_cast<Closure*>(&task + 1); }

Task& create_task(Member& member, int flags, size_t bytes) {
  Task& parent = *member.task;
  ++parent.holders;
  ++member.team.unfinished_tasks;
  if (parent.group != nullptr) ++parent.group->unfinished;
  return *new (aligned_alloc(alignof(Task), sizeof(Task) + bytes))
      Task{&parent, parent.group, 1, flags | (parent.flags & kIsFinal), bytes};
}

void release(Task& task) {
  if (--task.holders == 0) std::free(&task);
}

void finish_task(Team& team, Task& task) {
  if ((task.flags & kHasDestructors) != 0) closure_of(task)->destroy(0, closure_of(task));
  if (task.group != nullptr) --task.group->unfinished;
  release(*task.parent);
  release(task);
  --team.unfinished_tasks;
  team.notify();
}

void run_task(Member& member, Task& task) {
  Task* const interrupted = std::exchange(member.task, &task);
  closure_of(task)->run(0, closure_of(task));
  member.task = interrupted;
  finish_task(member.team, task);
}

void submit(Member& member, Task& task) {
  constexpr int kMostForEachThread = 64;
  Team& team = member.team;
  if (member.size == 1 || (member.task->flags & kIsFinal) != 0 ||
      team.unfinished_tasks > kMostForEachThread * member.size) {
    return run_task(member, task);
  }
  has_seen_tasks.store(true, std::memory_order_relaxed);
  {
    const std::scoped_lock lock(team.queue_lock);
    team.queue.push_back(&task);
  }
  ++team.tasks_queued;
  team.notify();
}

template <class Filter>
Task* take_task(Team& team, const Filter& may_run) {
  if (team.unfinished_tasks == 0) return nullptr;
  const std::scoped_lock lock(team.queue_lock);
  const auto found = std::ranges::find_if(team.queue, may_run);
  if (found == team.queue.end()) return nullptr;
  Task* const task = *found;
  team.queue.erase(found);
  return task;
}

// Runs queued tasks that `may_run` accepts, until `is_done`.
template <class Condition, class Filter>
void work_until(Member& member, const Condition& is_done, const Filter& may_run) {
  Team& team = member.team;
  while (!is_done()) {
    const unsigned seen = team.tasks_queued;
    if (Task* const task = take_task(team, may_run)) {
      run_task(member, *task);
    } else {
      team.wait_until([&] { return is_done() || team.tasks_queued != seen; });
    }
  }
}

bool any_task(const Task* /*task*/) { return true; }

uint64_t tasks_for_loop(uint64_t iterations, int clause, uint64_t value, int threads) {
  constexpr int kGrainSize = 1, kNumberOfTasks = 2;
  uint64_t tasks = threads;
  if (clause == kGrainSize) tasks = iterations / std::max<uint64_t>(value, 1);
  if (clause == kNumberOfTasks) tasks = value;
  return std::min(std::max<uint64_t>(tasks, 1), iterations);
}

}  // namespace

void Member::finish_all_tasks() {
  work_until(*this, [&] { return team.unfinished_tasks == 0; }, any_task);
}

void Member::help_until_barrier_after(unsigned barriers_passed) {
  work_until(*this, [&] { return team.barriers_passed != barriers_passed; }, any_task);
}

extern "C" {

Closure* __kmpc_omp_task_alloc(Location*, int, int flags, size_t bytes, size_t shared_bytes,
                               int (*run)(int, Closure*)) {
  bytes = __builtin_align_up(bytes, alignof(void*));
  Closure* const closure = closure_of(create_task(Member::current(), flags, bytes + shared_bytes));
  closure->shared_variables = reinterpret_cast<char*>(closure) + bytes;
  closure->run = run;
  closure->part = 0;
  return closure;
}

int __kmpc_omp_task(Location*, int, Closure* closure) {
  Member& member = Member::current();
  // An untied task submits itself to go on with its next part.
  if (member.task == &closure->task()) return closure->run(0, closure), 0;
  return submit(member, closure->task()), 0;
}

// A task with dependences runs at once, and so after all that it could depend on.
int __kmpc_omp_task_with_deps(Location*, int, Closure* closure, int, void*, int, void*) {
  return run_task(Member::current(), closure->task()), 0;
}
void __kmpc_omp_taskwait_deps_51(Location*, int, int, void*, int, void*, int) {}

void __kmpc_omp_task_begin_if0(Location*, int, Closure* closure) {
  Member::current().task = &closure->task();
}

void __kmpc_omp_task_complete_if0(Location*, int, Closure* closure) {
  Member& member = Member::current();
  member.task = closure->task().parent;
  finish_task(member.team, closure->task());
}

int __kmpc_omp_taskyield(Location*, int, int) { return 0; }

int __kmpc_omp_taskwait(Location*, int) {
  Member& member = Member::current();
  const Task* const waiting = member.task;
  work_until(
      member, [&] { return waiting->holders == 1; },
      [&](const Task* task) { return task->parent == waiting; });
  return 0;
}

void __kmpc_taskgroup(Location*, int) {
  TaskGroup*& group = Member::current().task->group;
  group = new TaskGroup{group};
}

void __kmpc_end_taskgroup(Location*, int) {
  Member& member = Member::current();
  TaskGroup* const group = member.task->group;
  work_until(
      member, [&] { return group->unfinished == 0; },
      [&](const Task* task) { return task->group == group; });
  member.task->group = group->outer;
  delete group;
}

// The bounds are variables of `pattern`, which is copied for each share and never runs itself.
void __kmpc_taskloop(Location*, int, Closure* pattern, int may_defer, const uint64_t* lower,
                     const uint64_t* upper, int64_t /*step*/, int /*has_no_group*/, int clause,
                     uint64_t value, void (*finish_copy)(Closure*, Closure*, int is_last)) {
  Member& member = Member::current();
  const Task& original = pattern->task();
  const uint64_t iterations = *upper - *lower + 1;
  const uint64_t tasks = tasks_for_loop(iterations, clause, value, member.size);
  for (uint64_t index = 0, first = *lower; index < tasks; ++index) {
    Closure* const copy = closure_of(create_task(member, original.flags, original.bytes));
    const auto in_copy = [&](const void* place) {
      return reinterpret_cast<uint64_t*>(
          reinterpret_cast<char*>(copy) +
          (static_cast<const char*>(place) - reinterpret_cast<const char*>(pattern)));
    };
    std::memcpy(copy, pattern, original.bytes);
    copy->shared_variables = in_copy(pattern->shared_variables);
    *in_copy(lower) = first;
    first += (iterations / tasks) + (index < iterations % tasks ? 1 : 0);
    *in_copy(upper) = first - 1;
    if (finish_copy != nullptr) finish_copy(copy, pattern, index + 1 == tasks ? 1 : 0);
    (may_defer != 0 ? submit : run_task)(member, copy->task());
  }
  finish_task(member.team, pattern->task());
}

int omp_in_final() noexcept { return (Member::current().task->flags & kIsFinal) != 0 ? 1 : 0; }

}  // extern "C"
}  // namespace ds_jit::extension::openmp
