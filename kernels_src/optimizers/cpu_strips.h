// The inner loop of a CPU optimizer.
#pragma once

#include <ds_jit/kernel.h>

namespace ds_jit::optimizers {

constexpr int kStripElements = 64;
constexpr int kCacheLineBytes = 64;

// The hardware's prefetcher stops at every page; this one is 10 to 20% faster.
constexpr int kPrefetchElements = 512;

template <class T>
DS_JIT_DETAIL_INLINE void prefetch_strip(const T* strip) {
  for (int i = 0; i < kStripElements; i += kCacheLineBytes / sizeof(T)) {
    __builtin_prefetch(strip + i);
  }
}

// Calls update(i) for each element, vectorised. The host has checked that no columns overlap.
template <class Update, class... T>
DS_JIT_DETAIL_INLINE void for_each_element(int length, const Update& update, const T*... columns) {
  int strip = 0;
  for (; strip + kStripElements <= length; strip += kStripElements) {
    (prefetch_strip(columns + strip + kPrefetchElements), ...);
#pragma clang loop vectorize(assume_safety) vectorize_width(16) interleave(disable) unroll(disable)
    for (int i = 0; i < kStripElements; ++i) update(strip + i);
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (int i = strip; i < length; ++i) update(i);
}

// A bfloat16 for results of arithmetic on bfloat16 alone. Such a NaN has no low bits for rounding
// to carry, so it needs no test, which is a fifth of the work on AVX2.
class ClosedBfloat16 {
 public:
  DS_JIT_DETAIL_INLINE ClosedBfloat16(float value)
      : bits_(static_cast<uint16_t>(detail::add_bfloat16_rounding(value) >> 16)) {}
  DS_JIT_DETAIL_INLINE operator float() const { return detail::float_from(uint32_t{bits_} << 16); }

 private:
  uint16_t bits_;
};

// How a kernel sees a column of T when its other columns are Other.
template <class T, class Other>
struct Stored {
  using type = T;
};
template <>
struct Stored<bfloat16, bfloat16> {
  using type = ClosedBfloat16;
};

}  // namespace ds_jit::optimizers
