// Defines a packet: several consecutive elements, called lanes, that a GPU thread loads or stores
// with vector instructions.
#pragma once

#include <ds_jit/detail/basics.h>

#include "kernels_src/common/shapes.h"

namespace ds_jit::gpu {

template <class T>
constexpr int kLanesOf = kPacketBytes / sizeof(T);

// Calls `body` with 0, 1 and so on, unrolled, so that the arrays it indexes stay in registers.
template <int Count, class Body>
__forceinline__ void unrolled(const Body& body) {
#pragma unroll
  for (int i = 0; i < Count; ++i) body(i);
}

// A packet of one or two lanes is accessed element by element, and so needs no extra alignment.
template <class T, int Lanes>
struct Elements {
  static constexpr int kBytes = Lanes * sizeof(T);

  // Memory is accessed through a vector type, because the compiler may move a struct of 16-bit
  // members piece by piece.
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

  static __forceinline__ Elements at(const void* base, int64_t index) {
    Elements elements;
    elements.load(static_cast<const T*>(base) + index);
    return elements;
  }

  template <class Lane>
  static __forceinline__ Elements of(const Lane& lane) {
    Elements elements;
    unrolled<Lanes>([&](int i) { elements.lanes[i] = lane(i); });
    return elements;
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

// Holds eight 16-bit floats, two in each register. In Elements, each would take a whole register.
template <class T>
struct Pairs {
  using Words = Elements<unsigned, 4>;
  static constexpr bool kIsHalf = detail::same<T, half>;

  static __forceinline__ bool fits(const T* address) { return Elements<T, 8>::fits(address); }

  static __forceinline__ Pairs at(const void* base, int64_t index) {
    return {Words::at(static_cast<const T*>(base) + index, 0)};
  }

  template <class Lane>
  static __forceinline__ Pairs of(const Lane& lane) {
    return {Words::of([&](int i) { return pair_of(lane(2 * i), lane((2 * i) + 1)); })};
  }

  __forceinline__ void store_at(void* base, int64_t index) const {
    words.store_at(static_cast<T*>(base) + index, 0);
  }

  __forceinline__ float operator[](int lane) const {
    const unsigned word = words[lane / 2];
    if constexpr (kIsHalf) return detail::widen_half(lane % 2 == 0 ? word : word >> 16);
    return __uint_as_float(lane % 2 == 0 ? word << 16 : word & 0xffff0000U);
  }

  static __forceinline__ unsigned pair_of(float low, float high) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    unsigned word;
    if constexpr (kIsHalf) {
      asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    } else {
      asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    }
    return word;
#else
    const auto bits = [](float value) -> unsigned {
      return kIsHalf ? detail::round_to_half(value) : detail::round_to_bfloat16(value);
    };
    return bits(low) | (bits(high) << 16);
#endif
  }

  Words words;
};

template <class T, int Lanes, bool = sizeof(T) == 2 && Lanes == 8>
struct Storage {
  using Type = Elements<T, Lanes>;
};
template <class T>
struct Storage<T, 8, true> {
  using Type = Pairs<T>;
};

template <class T, int Lanes>
using Packet = typename Storage<T, Lanes>::Type;

template <class T, int Lanes, class Lane>
__forceinline__ Packet<T, Lanes> packet_of(const Lane& lane) {
  return Packet<T, Lanes>::of(lane);
}

}  // namespace ds_jit::gpu
