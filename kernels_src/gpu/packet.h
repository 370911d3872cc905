// Several elements that a GPU thread moves together.
#pragma once

#include <ds_jit/kernel.h>

#include "gpu/shapes.h"

namespace ds_jit::gpu {

template <class T>
constexpr int kLanesOf = kPacketBytes / sizeof(T);

// One or two lanes move element by element, and so need no alignment.
template <class T, int Lanes>
struct Packet {
  static constexpr int kBytes = Lanes * sizeof(T);

  // Through a vector type, since a struct of 16-bit members may be moved piece by piece.
  static auto word() {
    if constexpr (Lanes <= 2) {
      return T();
    } else if constexpr (kBytes >= 16) {
      return uint4();
    } else if constexpr (kBytes == 8) {
      return uint2();
    } else {
      return 0U;
    }
  }
  using Word = decltype(word());
  static constexpr int kWords = Lanes <= 2 ? Lanes : (kBytes + 15) / 16;

  static __forceinline__ bool fits(const T* address) {
    return reinterpret_cast<uint64_t>(address) % sizeof(Word) == 0;
  }

  static __forceinline__ Packet at(const void* base, int64_t index) {
    Packet packet;
    packet.load(static_cast<const T*>(base) + index);
    return packet;
  }

  __forceinline__ void load(const T* source) {
    Word words[kWords];
#pragma unroll
    for (int i = 0; i < kWords; ++i) words[i] = reinterpret_cast<const Word*>(source)[i];
    memcpy(lanes, words, kBytes);
  }

  __forceinline__ void store(T* destination) const {
    Word words[kWords];
    memcpy(words, lanes, kBytes);
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      if constexpr (Lanes <= 2) {
        destination[i] = words[i];
      } else {
        __stwb(reinterpret_cast<Word*>(destination) + i, words[i]);  // An assignment may be split.
      }
    }
  }

  __forceinline__ void store_at(void* base, int64_t index) const {
    store(static_cast<T*>(base) + index);
  }

  __forceinline__ void scale(float factor) {
#pragma unroll
    for (T& lane : lanes) lane *= factor;
  }

  __forceinline__ T operator[](int lane) const { return lanes[lane]; }

  T lanes[Lanes];
};

// Calls `body` with 0, 1 and so on, unrolled, so that the arrays it indexes stay in registers.
template <int Count, class Body>
__forceinline__ void unrolled(const Body& body) {
#pragma unroll
  for (int i = 0; i < Count; ++i) body(i);
}

template <class T, int Lanes, class Lane>
__forceinline__ Packet<T, Lanes> packet_of(const Lane& lane) {
  Packet<T, Lanes> packet;
  unrolled<Lanes>([&](int i) { packet.lanes[i] = lane(i); });
  return packet;
}

}  // namespace ds_jit::gpu
