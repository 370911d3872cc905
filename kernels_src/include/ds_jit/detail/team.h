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
    return total + value;
  }
};

// A NaN loses every comparison, so both of these ignore it, as fmax and fmin do.
struct keeping_greatest {
  template <class Number>
  static DS_JIT_DETAIL_INLINE Number identity() {
    using Limits = limits_of<Number>;
    return Limits::is_integer ? Limits::lowest() : Number() - Limits::infinity();
  }

  template <class Number>
  static DS_JIT_DETAIL_INLINE Number combine(Number best, Number value) {
    return value > best ? value : best;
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
    return value < best ? value : best;
  }
};

#ifdef __CUDACC__

// The first barrier lets every thread finish its earlier reads before this loop writes.
template <class Body>
DS_JIT_DETAIL_INLINE void run_own_share(long long count, Body& body) {
  constexpr int kLoadsInFlight = 4;
  const long long step = blockDim.x;
  long long position = threadIdx.x;
  __syncthreads();
#pragma unroll 1
  for (; position + ((kLoadsInFlight - 1) * step) < count; position += kLoadsInFlight * step) {
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) body(position + (i * step));
  }
#pragma unroll 1
  for (; position < count; position += step) body(position);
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

#else

template <class Body>
DS_JIT_DETAIL_INLINE void team_loop(long long count, Body& body) {
  for (long long position = 0; position < count; ++position) body(position);
}

// A compiler may not reorder a sum of floats, so each lane of a few vectors keeps its own.
template <class Rule, class Number, class Body>
DS_JIT_DETAIL_INLINE Number team_reduce(long long count, Body& body) {
  constexpr int kLanes = 64;
  Number lanes[kLanes];
  for (Number& lane : lanes) lane = Rule::template identity<Number>();
  const auto gather = [&](long long first, long long width) __attribute__((always_inline)) {
#pragma clang loop unroll(disable)
    for (long long i = 0; i < width; ++i) {
      lanes[i] = Rule::template combine<Number>(lanes[i], body(first + i));
    }
  };
  long long first = 0;
  for (; first + kLanes <= count; first += kLanes) gather(first, kLanes);
  gather(first, count - first);
#pragma unroll
  for (int width = kLanes / 2; width > 0; width /= 2) {
    for (int i = 0; i < width; ++i) lanes[i] = Rule::combine(lanes[i], lanes[i + width]);
  }
  return lanes[0];
}

#endif

}  // namespace detail

// Each function calls `body(position)` for every position below `count`, and returns when all of
// those calls are done.
class team {
 public:
  constexpr long long index() const { return index_; }

  template <class Body>
  DS_JIT_DETAIL_INLINE void for_each(long long count, Body body) const {
    detail::team_loop(count, body);
  }
  template <class Body>
  DS_JIT_DETAIL_INLINE auto sum(long long count, Body body) const {
    return detail::team_reduce<detail::adding, decltype(+body(count))>(count, body);
  }
  template <class Body>
  DS_JIT_DETAIL_INLINE auto max(long long count, Body body) const {
    return detail::team_reduce<detail::keeping_greatest, decltype(+body(count))>(count, body);
  }
  template <class Body>
  DS_JIT_DETAIL_INLINE auto min(long long count, Body body) const {
    return detail::team_reduce<detail::keeping_least, decltype(+body(count))>(count, body);
  }

 private:
  friend struct detail::runner<team>;

  constexpr explicit team(long long position) : index_(position) {}

  long long index_;
};

}  // namespace ds_jit
