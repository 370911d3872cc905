// Defines ds_jit::team, which shares out the loops of one index: among a block's threads on a GPU,
// and among the lanes of a vector on the CPU.
#pragma once

#include <ds_jit/detail/index.h>
#include <ds_jit/detail/math.h>
#include <ds_jit/detail/number_limits.h>

namespace ds_jit {
namespace detail {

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
template <class Body>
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

template <class Rule, class Number, class Body>
DS_JIT_DETAIL_INLINE Number team_reduce(long long count, Body& body) {
  const auto unknown = [](double used) {
    asm volatile("mov.f64 %0, %1;" : "=d"(used) : "d"(used));
    return used;
  };
  const auto use = [&](long long position) { unknown(static_cast<double>(body(position))); };
  team_loop(count, use);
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
template <class Body>
DS_JIT_DETAIL_INLINE void run_own_share(long long count, Body& body) {
  __syncthreads();
  long long done = run_batches<kTeamBatch>(0, count, body);
  done = run_batches<kTeamBatch / 4>(done, count, body);
#pragma unroll 1
  for (long long position = done + threadIdx.x; position < count; position += blockDim.x)
    body(position);
}

template <class Body>
DS_JIT_DETAIL_INLINE void team_loop(long long count, Body& body) {
  run_own_share(count, body);
  __syncthreads();
}

template <class Rule, class Number>
DS_JIT_DETAIL_INLINE Number reduce_warp(Number value) {
#pragma unroll
  for (int distance = kWarpThreads / 2; distance > 0; distance /= 2) {
    value = Rule::combine(value, __shfl_xor_sync(~0U, value, distance));
  }
  return value;
}

template <class Rule, class Number, class Body>
DS_JIT_DETAIL_INLINE Number team_reduce(long long count, Body& body) {
  __shared__ Number of_warps[kMaxTeamThreads / kWarpThreads];
  const auto identity = Rule::template identity<Number>();
  Number own = identity;
  const auto gather = [&](long long position) {
    own = Rule::template combine<Number>(own, body(position));
  };
  run_own_share(count, gather);
  own = reduce_warp<Rule>(own);
  const unsigned lane = threadIdx.x % kWarpThreads;
  if (lane == 0) of_warps[threadIdx.x / kWarpThreads] = own;
  __syncthreads();
  return reduce_warp<Rule>(lane < blockDim.x / kWarpThreads ? of_warps[lane] : identity);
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
#ifdef __CUDACC__
    if (!*is_in_loop_) {
      *is_in_loop_ = true;
      detail::team_loop(count, body);
      *is_in_loop_ = false;
      return;
    }
#endif
    detail::loop_alone(count, body);
  }
  template <class Body>
  DS_JIT_DETAIL_INLINE auto sum(long long count, Body body) const {
    return reduce<detail::adding>(count, body);
  }
  template <class Body>
  DS_JIT_DETAIL_INLINE auto max(long long count, Body body) const {
    return reduce<detail::keeping_greatest>(count, body);
  }
  template <class Body>
  DS_JIT_DETAIL_INLINE auto min(long long count, Body body) const {
    return reduce<detail::keeping_least>(count, body);
  }

 private:
  friend struct detail::runner<team>;

  constexpr team(long long position, bool* is_in_loop)
      : index_(position), is_in_loop_(is_in_loop) {}

  template <class Rule, class Body>
  DS_JIT_DETAIL_INLINE auto reduce(long long count, Body& body) const {
    using Number = decltype(+body(count));
#ifdef __CUDACC__
    if (!*is_in_loop_) {
      *is_in_loop_ = true;
      const Number result = detail::team_reduce<Rule, Number>(count, body);
      *is_in_loop_ = false;
      return result;
    }
#endif
    return detail::reduce_alone<Rule, Number>(count, body);
  }

  long long index_;
  // The thread's own flag, which copies of the team share. It is optimised away with the branches.
  [[maybe_unused]] bool* is_in_loop_;
};

}  // namespace ds_jit
