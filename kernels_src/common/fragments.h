// Defines the fragments that a warp multiplies on the tensor cores of sm_80 and later. Each is a
// small matrix that is spread over the warp's registers, in the way that warp.h describes.
#pragma once

#include "kernels_src/common/warp.h"

namespace ds_jit::gpu {

constexpr int kFragment = 16;  // The rows of a fragment, and the columns of a 16-bit one.

// Both have 16 x 16 elements of 16 bits, as four matrices of 8 x 8. An instruction needs its words
// in consecutive registers, so the two sides of a product keep them in different orders.
struct LeftFragment {
  unsigned words[4];  // Upper left, lower left, upper right, lower right.
};
struct RightFragment {
  unsigned words[4];  // Upper left, upper right, lower left, lower right.
};

// 16 x 8 floats. A lane has two adjacent ones in its group's row, and two more eight rows below.
struct Sums {
  __forceinline__ float& operator[](int i) { return values[i]; }
  __forceinline__ float operator[](int i) const { return values[i]; }

  static __forceinline__ int row_of(int i) { return this_group() + (8 * (i / 2)); }
  static __forceinline__ int column_of(int i) { return (2 * place_in_group()) + (i % 2); }

  // With a default value here, NVRTC 13.2 leaves the last row of a local Sums[m][n] undefined.
  float values[4];
};

// Rounds two neighbouring blocks of sums, so that they can be multiplied in their turn.
template <class T>
__forceinline__ LeftFragment rounded(const Sums& left, const Sums& right) {
  return {{Pairs<T>::pair_of(left[0], left[1]), Pairs<T>::pair_of(left[2], left[3]),
           Pairs<T>::pair_of(right[0], right[1]), Pairs<T>::pair_of(right[2], right[3])}};
}

// Adds a * transposed(b) to the sums, where b is 8 x 16 and has these two words.
template <class T>
__forceinline__ void multiply_add([[maybe_unused]] Sums& sums,
                                  [[maybe_unused]] const LeftFragment& a,
                                  [[maybe_unused]] unsigned b_left,
                                  [[maybe_unused]] unsigned b_right) {
#ifdef __CUDA_ARCH__
#define DS_JIT_MMA(type)                                                                 \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                             \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"             \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                       \
      : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(b_left), \
        "r"(b_right))
  if constexpr (detail::same<T, half>) {
    DS_JIT_MMA("f16");
  } else {
    DS_JIT_MMA("bf16");
  }
#undef DS_JIT_MMA
#endif
}

// Adds a * transposed(b) to two neighbouring blocks of sums.
template <class T>
__forceinline__ void multiply_add(Sums& left, Sums& right, const LeftFragment& a,
                                  const RightFragment& b) {
  multiply_add<T>(left, a, b.words[0], b.words[1]);
  multiply_add<T>(right, a, b.words[2], b.words[3]);
}

}  // namespace ds_jit::gpu
