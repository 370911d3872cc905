// Divides a loop's iterations among a team as GCC's runtime does. Clang always steps by one.

#include <omp.h>
#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <tuple>

#include "team.h"

namespace ds_jit::extension::openmp {
namespace {

// A chunk of 0 gives each thread one share of a static loop.
struct Division {
  Schedule schedule;
  uint64_t chunk;
};

Division division_of(Schedule schedule, int64_t chunk) {
  const int64_t least = schedule == Schedule::kStatic ? 0 : 1;
  return {schedule, static_cast<uint64_t>(std::max(chunk, least))};
}

Division& runtime_division() {
  static Division division = [] {
    const char* const text = std::getenv("OMP_SCHEDULE");
    const auto has = [&](const char* part) {
      return text == nullptr ? nullptr : strcasestr(text, part);
    };
    Schedule schedule = Schedule::kDynamic;
    if (has("static") != nullptr) schedule = Schedule::kStatic;
    if (has("guided") != nullptr) schedule = Schedule::kGuided;
    if (has("auto") != nullptr) schedule = Schedule::kAutomatic;
    return division_of(schedule, has(",") == nullptr ? 0 : std::strtol(has(",") + 1, nullptr, 10));
  }();
  return division;
}

// Clang adds 32 to a kind for an ordered loop, and has modifiers in the upper bits.
Division division_for(int kind, int64_t chunk) {
  enum : unsigned char { kChunks = 1, kDynamic = 3, kGuided = 4, kRuntime = 5, kSimdChunks = 13 };
  switch (kind % 32) {
    case kChunks:
    case kSimdChunks:
      return division_of(Schedule::kStatic, std::max<int64_t>(chunk, 1));
    case kDynamic:
      return division_of(Schedule::kDynamic, chunk);
    case kGuided:
      return division_of(Schedule::kGuided, chunk);
    case kRuntime:
      if (runtime_division().schedule != Schedule::kAutomatic) return runtime_division();
      [[fallthrough]];
    default:
      return {Schedule::kStatic, 0};
  }
}

struct Range {
  uint64_t first, count;
};

Range share_of(const Member& member, uint64_t count) {
  const uint64_t index = member.index;
  const uint64_t each = count / member.size;
  const uint64_t larger = count % member.size;
  return {(index * each) + std::min(index, larger), each + (index < larger ? 1 : 0)};
}

template <class Index>
uint64_t count_between(Index lower, Index upper) {
  return upper < lower ? 0 : static_cast<uint64_t>(upper) - static_cast<uint64_t>(lower) + 1;
}

template <class Index, class Step>
void divide_statically(int kind, int* has_last, Index* lower, Index* upper, Step* stride,
                       Step asked_chunk) {
  const Member& member = Member::current();
  const uint64_t count = count_between(*lower, *upper);
  const uint64_t chunk = std::min(division_for(kind, asked_chunk).chunk, count);
  Range own = share_of(member, count);
  *has_last = own.count > 0 && own.first + own.count == count;
  *stride = static_cast<Step>(count);
  if (chunk > 0) {
    own = {std::min(member.index * chunk, count), chunk};
    *has_last = (count - 1) / chunk % member.size == static_cast<uint64_t>(member.index);
    *stride = static_cast<Step>(std::min(chunk * member.size, count));
  }
  *lower += static_cast<Index>(own.first);
  *upper = static_cast<Index>(*lower + own.count - 1);
}

void begin_loop(Division division, uint64_t start, uint64_t count) {
  Member& member = Member::current();
  const uint64_t number = member.loops_met++;
  SharedLoop& shared = member.team.loops[number % Team::kLoopsAtOnce];
  member.team.wait_until([&] { return shared.round == number / Team::kLoopsAtOnce; });
  member.loop = {&shared, division.schedule, start, count, std::min(division.chunk, count)};
}

// It starts at or after the loop's end if nothing is left.
Range take_chunk(Member& member) {
  Loop& loop = member.loop;
  if (loop.schedule == Schedule::kDynamic)
    return {loop.shared->next.fetch_add(loop.chunk), loop.chunk};
  if (loop.schedule == Schedule::kStatic) {
    const uint64_t taken = loop.chunks_taken++;
    if (loop.chunk == 0) return taken == 0 ? share_of(member, loop.count) : Range{loop.count, 0};
    return {((taken * member.size) + member.index) * loop.chunk, loop.chunk};
  }
  for (uint64_t first = loop.shared->next; first < loop.count;) {
    const uint64_t count = std::max(loop.chunk, ((loop.count - first - 1) / member.size) + 1);
    if (loop.shared->next.compare_exchange_weak(first, first + count)) return {first, count};
  }
  return {loop.count, 0};
}

void leave_loop(Member& member) {
  SharedLoop& shared = *member.loop.shared;
  if (++shared.finished_threads < member.size) return;
  shared.finished_threads = 0;
  shared.next = shared.next_in_order = 0;
  ++shared.round;
  member.team.notify();
}

template <class Index, class Step>
bool continue_loop(int* has_last, Index* lower, Index* upper, Step* stride) {
  Member& member = Member::current();
  Loop& loop = member.loop;
  const auto [first, count] = take_chunk(member);
  if (first >= loop.count) return leave_loop(member), false;
  const uint64_t end = std::min(first + count, loop.count);
  loop.iteration = first;
  *has_last = end == loop.count;
  *lower = static_cast<Index>(loop.start + first);
  *upper = static_cast<Index>(loop.start + end - 1);
  *stride = 1;
  return true;
}

void wait_for_turn(Member& member) {
  member.team.wait_until(
      [&] { return member.loop.shared->next_in_order == member.loop.iteration; });
}

void pass_turn(Member& member) {
  ++member.loop.shared->next_in_order;
  member.loop.has_passed_turn = true;
  member.team.notify();
}

void end_ordered_iteration() {
  Member& member = Member::current();
  if (!member.loop.has_passed_turn) {
    wait_for_turn(member);
    pass_turn(member);
  }
  member.loop.has_passed_turn = false;
  ++member.loop.iteration;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define DS_JIT_LOOP_CALLS(suffix, Index, Step)                                                 \
  void __kmpc_for_static_init_##suffix(Location*, int, int kind, int* has_last, Index* lower,  \
                                       Index* upper, Step* stride, Step, Step chunk) {         \
    divide_statically(kind, has_last, lower, upper, stride, chunk);                            \
  }                                                                                            \
  void __kmpc_dispatch_init_##suffix(Location*, int, int kind, Index lower, Index upper, Step, \
                                     Step chunk) {                                             \
    begin_loop(division_for(kind, chunk), lower, count_between(lower, upper));                 \
  }                                                                                            \
  int __kmpc_dispatch_next_##suffix(Location*, int, int* has_last, Index* lower, Index* upper, \
                                    Step* stride) {                                            \
    return continue_loop(has_last, lower, upper, stride) ? 1 : 0;                              \
  }                                                                                            \
  void __kmpc_dispatch_fini_##suffix(Location*, int) { end_ordered_iteration(); }
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {

DS_JIT_LOOP_CALLS(4, int32_t, int32_t)
DS_JIT_LOOP_CALLS(4u, uint32_t, int32_t)
DS_JIT_LOOP_CALLS(8, int64_t, int64_t)
DS_JIT_LOOP_CALLS(8u, uint64_t, int64_t)

void __kmpc_for_static_fini(Location*, int) {}
void __kmpc_dispatch_deinit(Location*, int) {}
void __kmpc_ordered(Location*, int) { wait_for_turn(Member::current()); }
void __kmpc_end_ordered(Location*, int) { pass_turn(Member::current()); }

void omp_set_schedule(omp_sched_t kind, int chunk) noexcept {
  runtime_division() = division_of(static_cast<Schedule>(kind & ~omp_sched_monotonic), chunk);
}

void omp_get_schedule(omp_sched_t* kind, int* chunk) noexcept {
  *kind = static_cast<omp_sched_t>(runtime_division().schedule);
  *chunk = static_cast<int>(runtime_division().chunk);
}

}  // extern "C"
}  // namespace ds_jit::extension::openmp
