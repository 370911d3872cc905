// Several elements that a GPU thread moves with one instruction.
#pragma once

#include <ds_jit/kernel.h>

namespace ds_jit::optimizers {

template <class T, int Lanes>
struct Packet {
  static constexpr int kBytes = Lanes * sizeof(T);

  // Through a vector type, since a struct of 16-bit members may be moved piece by piece.
  static auto words() {
    if constexpr (kBytes == 16) return uint4();
    if constexpr (kBytes == 8) return uint2();
    if constexpr (kBytes < 8) return T();
  }
  using Words = decltype(words());

  static __forceinline__ bool fits(const T* address) {
    return reinterpret_cast<uint64_t>(address) % kBytes == 0;
  }

  __forceinline__ void load(const T* source) {
    const Words bytes = *reinterpret_cast<const Words*>(source);
    memcpy(lanes, &bytes, kBytes);
  }

  __forceinline__ void store(T* destination) const {
    Words bytes;
    memcpy(&bytes, lanes, kBytes);
    if constexpr (Lanes == 1) {
      *destination = bytes;
    } else {
      __stwb(reinterpret_cast<Words*>(destination), bytes);  // An assignment may be split up.
    }
  }

  __forceinline__ void scale(float factor) {
#pragma unroll
    for (T& lane : lanes) lane *= factor;
  }

  T lanes[Lanes];
};

}  // namespace ds_jit::optimizers
