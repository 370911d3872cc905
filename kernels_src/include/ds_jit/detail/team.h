// Defines ds_jit::team, which shares out the loops of one index: among a block's threads on a GPU,
// and among the lanes of a vector on the CPU.
#pragma once

#include <ds_jit/detail/index.h>
#include <ds_jit/detail/index_space.h>
#include <ds_jit/detail/math.h>
#include <ds_jit/detail/number_limits.h>
#include <ds_jit/detail/packet.h>
#include <ds_jit/detail/read_ahead.h>

namespace ds_jit {
namespace detail {

#ifdef __CUDACC__
// A thread's own, which copies of its team share. It is optimised away with the branches.
struct TeamState {
  bool is_in_loop;
  ReadAhead read_ahead;
};
#else
struct TeamState;
#endif

struct adding {
  template <class Number>
  static DS_JIT_DETAIL_INLINE Number identity() {
    return 0;
  }

  template <class Number>
  static DS_JIT_DETAIL_INLINE Number combine(Number total, Number value) {
#ifndef __CUDACC__
#pragma clang fp reassociate(on)
#endif
    return total + value;
  }
};

struct keeping_greatest {
  template <class Number>
  static DS_JIT_DETAIL_INLINE Number identity() {
    using Limits = limits_of<Number>;
    return Limits::is_integer ? Limits::lowest() : Number() - Limits::infinity();
  }

  template <class Number>
  static DS_JIT_DETAIL_INLINE Number combine(Number best, Number value) {
    return max(best, value);
  }
};

struct keeping_least {
  template <class Number>
  static DS_JIT_DETAIL_INLINE Number identity() {
    using Limits = limits_of<Number>;
    return Limits::is_integer ? Limits::max() : Limits::infinity();
  }

  template <class Number>
  static DS_JIT_DETAIL_INLINE Number combine(Number best, Number value) {
    return min(best, value);
  }
};

#ifdef DS_JIT_DETAIL_REHEARSAL

// These only mark the loops for jit/team_rehearsal.h. The barriers keep a mark from being copied.
template <int Batch, class Body>
DS_JIT_DETAIL_INLINE void team_loop(long long count, Body& body) {
  asm volatile("//!loop_starts" ::: "memory");
  for (long long position = 0;; body(position)) {
    __syncthreads();
    asm volatile("mov.u64 %0, %1;\n//!next_position" : "=l"(position) : "l"(count) : "memory");
    if (position < 0) break;
  }
  __syncthreads();
  asm volatile("//!loop_ends" ::: "memory");
}

template <class Rule, class Number, int Batch, class Body>
DS_JIT_DETAIL_INLINE Number team_reduce(long long count, Body& body) {
  const auto unknown = [](double used) {
    asm volatile("mov.f64 %0, %1;" : "=d"(used) : "d"(used));
    return used;
  };
  const auto use = [&](long long position) { unknown(static_cast<double>(body(position))); };
  team_loop<Batch>(count, use);
  return static_cast<Number>(unknown(0));
}

#elif defined(__CUDACC__)

// From `done` on, runs as many rounds as fit in which every thread takes `Batch` positions, and
// returns where they end. A warp's positions are consecutive, so a thread's loads differ only by
// constant offsets, and are all issued before the first is needed.
template <int Batch, class Body>
DS_JIT_DETAIL_INLINE long long run_batches(long long done, long long count, Body& body) {
  const unsigned per_round = blockDim.x * Batch;
  const unsigned own =
      (threadIdx.x / kWarpThreads * kWarpThreads * Batch) + (threadIdx.x % kWarpThreads);
#pragma unroll 1
  for (; done + per_round <= count; done += per_round) {
#pragma unroll
    for (int i = 0; i < Batch; ++i) body(done + own + (i * kWarpThreads));
  }
  return done;
}

// The first barrier lets every thread finish its earlier reads before this loop writes.
template <int Batch, class Body>
DS_JIT_DETAIL_INLINE void run_own_share(long long count, Body& body) {
  __syncthreads();
  long long done = run_batches<Batch>(0, count, body);
  if (done == count) return;
  done = run_batches<(Batch > 4 ? 4 : 2)>(done, count, body);
#pragma unroll 1
  for (long long position = done + threadIdx.x; position < count; position += blockDim.x)
    body(position);
}

template <int Batch, class Body>
DS_JIT_DETAIL_INLINE void team_loop(long long count, Body& body) {
  run_own_share<Batch>(count, body);
  __syncthreads();
}

// `lanes` is a power of two.
template <class Rule, int MostLanes, class Number>
DS_JIT_DETAIL_INLINE Number reduce_lanes(Number value, unsigned lanes = MostLanes) {
#pragma unroll
  for (unsigned distance = MostLanes / 2; distance > 0; distance /= 2) {
    if (distance < lanes) value = Rule::combine(value, __shfl_xor_sync(~0U, value, distance));
  }
  return value;
}

template <class Rule, class Number, int Batch, class Body>
DS_JIT_DETAIL_INLINE Number team_reduce(long long count, Body& body) {
  constexpr int kMostWarps = kMaxTeamThreads / kWarpThreads;
  __shared__ Number of_warps[kMostWarps];
  auto own = Rule::template identity<Number>();
  const auto gather = [&](long long position) {
    own = Rule::template combine<Number>(own, body(position));
  };
  run_own_share<Batch>(count, gather);
  own = reduce_lanes<Rule, kWarpThreads>(own);
  if (threadIdx.x % kWarpThreads == 0) of_warps[threadIdx.x / kWarpThreads] = own;
  __syncthreads();
  const unsigned warps = blockDim.x / kWarpThreads;
  if (warps == 1) return own;
  return reduce_lanes<Rule, kMostWarps>(of_warps[threadIdx.x & (warps - 1)], warps);
}

#endif

template <class Body>
DS_JIT_DETAIL_INLINE void loop_alone(long long count, Body& body) {
#ifndef __CUDACC__
  DS_JIT_DETAIL_INTERLEAVE
#endif
  for (long long position = 0; position < count; ++position) body(position);
}

// In pieces, so that a long sum of floats stays accurate where the loop cannot be vectorised.
template <class Rule, class Number, class Body>
DS_JIT_DETAIL_INLINE Number reduce_alone(long long count, Body& body) {
  constexpr long long kPiece = 2048;
  Number whole = Rule::template identity<Number>();
  for (long long first = 0; first < count; first += kPiece) {
    Number part = Rule::template identity<Number>();
#ifndef __CUDACC__
    DS_JIT_DETAIL_INTERLEAVE
#endif
    for (long long position = first; position < min(first + kPiece, count); ++position) {
      part = Rule::template combine<Number>(part, body(position));
    }
    whole = Rule::combine(whole, part);
  }
  return whole;
}

}  // namespace detail

// Each function calls `body(position)` for every position below `count`, and returns when all of
// those calls are done. A loop inside another is run by the thread that starts it.
class team {
 public:
  constexpr long long index() const { return index_; }

  template <class Body>
  DS_JIT_DETAIL_INLINE void for_each(long long count, Body body) const {
    loop<detail::kTeamBatch>(count, body);
  }

  // With rows, `body` gets their elements at each position instead. A GPU then moves several
  // elements at once.
  template <class Body, class... T>
  DS_JIT_DETAIL_INLINE auto sum(long long count, Body body, const T*... rows) const {
    return reduce_rows<detail::adding>(count, body, rows...);
  }
  template <class Body, class... T>
  DS_JIT_DETAIL_INLINE auto max(long long count, Body body, const T*... rows) const {
    return reduce_rows<detail::keeping_greatest>(count, body, rows...);
  }
  template <class Body, class... T>
  DS_JIT_DETAIL_INLINE auto min(long long count, Body body, const T*... rows) const {
    return reduce_rows<detail::keeping_least>(count, body, rows...);
  }

  // Sets results[position] to body(rows[position]...).
  template <class Result, class Body, class... T>
  DS_JIT_DETAIL_INLINE void transform(long long count, Result* results, Body body,
                                      const T*... rows) const {
    long long done = 0;
#ifdef __CUDACC__
    constexpr int kLanes = detail::lanes_for<Result, T...>;
    if (count >= kLanes && detail::are_aligned(results, rows...)) {
      const auto of_packet = [&](long long packet) {
        detail::Packet<Result, kLanes> made;
        detail::each_lane<kLanes>(
            [&](int lane, const T&... values) { made.lanes[lane] = body(values...); },
            detail::Packet<T, kLanes>(rows, packet)...);
        made.store(results, packet);
      };
      loop<detail::kPacketBatch>(count / kLanes, of_packet);
      done = count / kLanes * kLanes;
      if (done == count) return;
    }
#endif
    for_each(count - done, [&](long long at) { results[done + at] = body(rows[done + at]...); });
  }

 private:
  friend struct detail::runner<team>;

  constexpr team(long long position, detail::TeamState* state) : index_(position), state_(state) {}

  template <int Batch, class Body>
  DS_JIT_DETAIL_INLINE void loop(long long count, Body& body) const {
#ifdef __CUDACC__
    if (!state_->is_in_loop) {
      state_->is_in_loop = true;
      detail::team_loop<Batch>(count, body);
      state_->is_in_loop = false;
      return;
    }
#endif
    detail::loop_alone(count, body);
  }

  template <class Rule, class Body, class... T>
  DS_JIT_DETAIL_INLINE auto reduce_rows(long long count, Body& body, const T*... rows) const {
    if constexpr (sizeof...(T) == 0) {
      return reduce<Rule>(count, body);
    } else {
      using Number = decltype(+body(*rows...));
      Number whole = Rule::template identity<Number>();
      long long done = 0;
#ifdef __CUDACC__
      if (!state_->is_in_loop) state_->read_ahead.before_reducing(count, rows...);
      constexpr int kLanes = detail::lanes_for<T...>;
      if (count >= kLanes && detail::are_aligned(rows...)) {
        const auto of_packet = [&](long long packet) {
          Number part = Rule::template identity<Number>();
          detail::each_lane<kLanes>(
              [&](int, const T&... values) {
                part = Rule::template combine<Number>(part, body(values...));
              },
              detail::Packet<T, kLanes>(rows, packet)...);
          return part;
        };
        whole = reduce<Rule, detail::kPacketBatch>(count / kLanes, of_packet);
        done = count / kLanes * kLanes;
        if (done == count) return whole;
      }
#endif
      const auto of_element = [&](long long at) { return body(rows[done + at]...); };
      return Rule::template combine<Number>(whole, reduce<Rule>(count - done, of_element));
    }
  }

  template <class Rule, int Batch = detail::kTeamBatch, class Body>
  DS_JIT_DETAIL_INLINE auto reduce(long long count, Body& body) const {
    using Number = decltype(+body(count));
#ifdef __CUDACC__
    if (!state_->is_in_loop) {
      state_->is_in_loop = true;
      const Number result = detail::team_reduce<Rule, Number, Batch>(count, body);
      state_->is_in_loop = false;
      return result;
    }
#endif
    return detail::reduce_alone<Rule, Number>(count, body);
  }

  long long index_;
  [[maybe_unused]] detail::TeamState* state_;
};

}  // namespace ds_jit
