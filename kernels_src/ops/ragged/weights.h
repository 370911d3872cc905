// Turns weights of 16, 8 or 4 bits into fragments for the tensor cores.
//
// Integers are loaded as if each 16 bits of a row were one weight. Such a fragment then holds
// several parts: with 8 bits, one of the even columns and one of the odd ones. Each part is
// multiplied by itself, and the columns are put in order only when the result is written.
#pragma once

#include "kernels_src/common/fragments.h"

namespace ds_jit::ragged {

template <class T, int Bits>
struct Weights {
  static constexpr int kParts = 16 / Bits;

  template <class Fragment>
  static __forceinline__ Fragment part_of(Fragment loaded, int part) {
    if constexpr (Bits < 16) {
      const int shift = Bits * (Bits == 4 ? part ^ 1 : part);  // The high nibble comes first.
      gpu::unrolled<4>([&](int i) { loaded.words[i] = to_floats(loaded.words[i] >> shift); });
    }
    return loaded;
  }

  // Where a part's float belongs, if it was made from the 16 bits at this place in a row.
  static __forceinline__ int column_of(int place, int part) { return (place * kParts) + part; }

 private:
  // In one instruction. With two constants, the compiler would take two.
  static __forceinline__ unsigned and_xor(unsigned word, [[maybe_unused]] unsigned mask,
                                          [[maybe_unused]] unsigned bits) {
#ifdef __CUDA_ARCH__
    asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(word) : "r"(mask), "r"(bits));
#endif
    return word;
  }

  // Converts the lowest bits of each half. Placed in the mantissa of a power of two whose last
  // place is 1, an integer is added to that power exactly, and the excess is then subtracted. The
  // mantissa of bfloat16 has no room for an eighth bit, so that sign goes into the excess.
  static __forceinline__ unsigned to_floats(unsigned word) {
    constexpr bool kIsHalf = detail::same<T, half>;
    constexpr unsigned kBoth = 0x10001;
    constexpr unsigned kPower = kBoth * (kIsHalf ? 0x6400 : 0x4300);
    constexpr unsigned kMinusPower = kPower | (kBoth * 0x8000);
    constexpr unsigned kSign = kBoth << (Bits - 1);
    constexpr bool kFits = kIsHalf || Bits < 8;
    unsigned value = kFits ? and_xor(word, kSign | (kSign - kBoth), kPower | kSign)
                           : and_xor(word, kSign - kBoth, kPower);
    [[maybe_unused]] const unsigned minus_excess =
        kFits ? kMinusPower | kSign : and_xor(word, kSign, kMinusPower);
#ifdef __CUDA_ARCH__
    if constexpr (kIsHalf) {
      asm("add.f16x2 %0, %0, %1;" : "+r"(value) : "r"(minus_excess));
    } else {  // sm_80 can add bfloat16 only after multiplying it, here by 1.
      asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(value) : "r"(kBoth * 0x3f80), "r"(minus_excess));
    }
#endif
    return value;
  }
};

}  // namespace ds_jit::ragged
