// Helps kernels that reduce each row of a matrix and then rewrite it. Each row is shared by
// blockDim.x threads, which must be a power of two, and a block handles blockDim.y rows.
#pragma once

#include "kernels_src/common/packet.h"

namespace ds_jit::gpu {

__forceinline__ int64_t this_row() { return (int64_t{blockIdx.x} * blockDim.y) + threadIdx.y; }

// Threads past the last row get an empty one, since they must still take part in reductions.
__forceinline__ int this_width(const Matrix& matrix) {
  return this_row() < matrix.rows ? matrix.columns : 0;
}

// Combines the lanes of a warp that differ only in the bits from `nearest` to below `limit`.
template <class Combine>
__forceinline__ float across_lanes(float value, int nearest, int limit, const Combine& combine) {
  for (int distance = nearest; distance < limit; distance *= 2) {
    value = combine(value, __shfl_xor_sync(~0U, value, distance));
  }
  return value;
}

template <class Combine>
__forceinline__ float across_row(float value, const Combine& combine) {
  const int threads = static_cast<int>(blockDim.x);
  value = across_lanes(value, 1, min(threads, kWarp), combine);
  if (threads <= kWarp) return value;

  __shared__ float of_warp[kMaxRowThreads / kWarp];
  const int warps = threads / kWarp;
  const unsigned first = threadIdx.y * warps;
  __syncthreads();  // The last reduction may still be reading.
  if (threadIdx.x % kWarp == 0) of_warp[first + (threadIdx.x / kWarp)] = value;
  __syncthreads();
  return across_lanes(of_warp[first + (threadIdx.x & (warps - 1))], 1, warps, combine);
}

struct Sum {
  __forceinline__ float operator()(float a, float b) const { return a + b; }
};
struct Largest {
  __forceinline__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

// Holds this thread's packets of a row, so that a kernel can make several passes over them. The
// first few stay in registers and the rest are read again on each pass, so only the last pass may
// overwrite the row. `fetch` must do nothing but load, so that the loads overlap. `prepare`
// converts what was fetched into a packet.
template <int Lanes, class Fetch, class Prepare>
class Row {
 public:
  __forceinline__ Row(int width, const Fetch& fetch, const Prepare& prepare)
      : width_(width), fetch_(fetch), prepare_(prepare) {
    Fetched fetched[kPacketsInFlight];
    each_held([&](int i) { fetched[i] = fetch(column(i)); });
    each_held([&](int i) { held_[i] = prepare(fetched[i], column(i)); });
  }

  // `visit` takes a packet and its first column.
  template <class Visit>
  __forceinline__ void each(const Visit& visit) const {
    each_held([&](int i) { visit(held_[i], column(i)); });
#pragma unroll 1
    for (int i = kHeld; column(i) < width_; ++i) {
      visit(prepare_(fetch_(column(i)), column(i)), column(i));
    }
  }

  template <class Visit>
  __forceinline__ void each_value(const Visit& visit) const {
    each([&](const Prepared& packet, int) { unrolled<Lanes>([&](int i) { visit(packet[i]); }); });
  }

 private:
  // Unaligned rows are rare, and holding them would double the time to compile.
  static constexpr int kHeld = Lanes > 2 ? kPacketsInFlight : 0;

  static const Fetch& a_fetch();
  static const Prepare& a_prepare();
  using Fetched = decltype(a_fetch()(0));
  using Prepared = decltype(a_prepare()(Fetched(), 0));

  static __forceinline__ int column(int i) {
    return static_cast<int>((i * blockDim.x) + threadIdx.x) * Lanes;
  }

  template <class Body>
  __forceinline__ void each_held(const Body& body) const {
    if constexpr (kHeld > 0) {
      unrolled<kHeld>([&](int i) {
        if (column(i) < width_) body(i);
      });
    }
  }

  int width_;
  Fetch fetch_;
  Prepare prepare_;
  Prepared held_[kPacketsInFlight];
};

template <int Lanes, class Fetch, class Prepare>
__forceinline__ auto hold_row(int width, const Fetch& fetch, const Prepare& prepare) {
  return Row<Lanes, Fetch, Prepare>(width, fetch, prepare);
}

template <class T, int Lanes>
__forceinline__ auto hold_row(const void* data, int64_t start, int width) {
  return hold_row<Lanes>(
      width, [=](int column) { return Packet<T, Lanes>::at(data, start + column); },
      [](const Packet<T, Lanes>& packet, int) { return packet; });
}

}  // namespace ds_jit::gpu
