// Implements the inner loop of the CPU optimizers, which vectorises and prefetches fixed-length
// runs of elements, called strips.
#pragma once

#include <ds_jit/detail/basics.h>

namespace ds_jit::optimizers {

constexpr int kStripElements = 64;
constexpr int kCacheLineBytes = 64;

// The hardware prefetcher stops at every page boundary. Prefetching in software is 10 to 20%
// faster.
constexpr int kPrefetchElements = 512;

template <class... T>
DS_JIT_DETAIL_INLINE void prefetch_strips(const T*... strips) {
  const auto prefetch = [](const auto* strip) __attribute__((always_inline)) {
    for (int i = 0; i < kStripElements; i += kCacheLineBytes / sizeof(*strip)) {
      __builtin_prefetch(strip + i);
    }
  };
  (prefetch(strips), ...);
}

// Calls update(i, its place in its strip) for each element, vectorised, and prefetch(i) for each
// strip. One iteration takes `Width` elements. The host has checked that no columns overlap.
template <int Width = 16, class Prefetch, class Update>
DS_JIT_DETAIL_INLINE void for_each_place(int length, const Prefetch& prefetch,
                                         const Update& update) {
  int strip = 0;
  for (; strip + kStripElements <= length; strip += kStripElements) {
    prefetch(strip + kPrefetchElements);
#pragma clang loop vectorize(assume_safety) vectorize_width(Width) interleave(disable) \
    unroll(disable)
    for (int i = 0; i < kStripElements; ++i) update(strip + i, i);
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (int i = strip; i < length; ++i) update(i, i - strip);
}

template <int Width = 16, class Prefetch, class Update>
DS_JIT_DETAIL_INLINE void for_each_element(int length, const Prefetch& prefetch,
                                           const Update& update) {
  for_each_place<Width>(length, prefetch,
                        [&](int i, int) __attribute__((always_inline)) { update(i); });
}

template <class T>
DS_JIT_DETAIL_INLINE void unscale(T* gradients, int length, const float* loss_scale) {
  if (loss_scale == nullptr) return;
  const float factor = 1 / *loss_scale;
#pragma clang loop interleave(disable) unroll(disable)
  for (int i = 0; i < length; ++i) gradients[i] *= factor;
}

// A cheaper bfloat16, for results that were computed from bfloat16 inputs only. A NaN among those
// has no low bits that rounding could carry into the sign, so the conversion can skip the NaN test,
// which is a fifth of the work on AVX2.
class ClosedBfloat16 {
 public:
  DS_JIT_DETAIL_INLINE ClosedBfloat16(float value)
      : bits_(static_cast<uint16_t>(detail::add_bfloat16_rounding(value) >> 16)) {}
  DS_JIT_DETAIL_INLINE operator float() const { return detail::float_from(uint32_t{bits_} << 16); }

 private:
  uint16_t bits_;
};

// The type through which a kernel accesses tensors of T when its other tensors are of type Other.
template <class T, class Other>
struct Stored {
  using type = T;
};
template <>
struct Stored<bfloat16, bfloat16> {
  using type = ClosedBfloat16;
};

}  // namespace ds_jit::optimizers
