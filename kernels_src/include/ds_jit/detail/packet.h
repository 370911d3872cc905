// Defines a packet: consecutive elements of a row, which a GPU's thread moves 16 bytes at a time.
#pragma once

#include <ds_jit/detail/config.h>

#ifdef __CUDACC__

namespace ds_jit::detail {

constexpr int kPacketBatch = 4;  // How many a team's thread loads at once.

// The number of elements with which each of these types fills whole words of 16 bytes.
template <class... T>
constexpr int lanes_for = ((sizeof(T) % 2 != 0) || ...)   ? 16
                          : ((sizeof(T) % 4 != 0) || ...) ? 8
                                                          : 4;

template <class... T>
DS_JIT_DETAIL_INLINE bool are_aligned(const T*... rows) {
  return (reinterpret_cast<unsigned long long>(rows) | ...) % sizeof(uint4) == 0;
}

template <class T, int Lanes>
struct Packet {
  static constexpr int kWords = Lanes * sizeof(T) / sizeof(uint4);

  Packet() = default;
  DS_JIT_DETAIL_INLINE Packet(const T* row, long long packet) {
    uint4 words[kWords];
#pragma unroll
    for (int i = 0; i < kWords; ++i)
      words[i] = reinterpret_cast<const uint4*>(row)[(packet * kWords) + i];
    if constexpr (sizeof(T) == 2) {  // Shifts show that widening a bfloat16 takes one instruction.
      unsigned pairs[Lanes / 2];
      memcpy(pairs, words, sizeof(words));
#pragma unroll
      for (int i = 0; i < Lanes; ++i) {
        const auto bits = static_cast<unsigned short>(pairs[i / 2] >> (i % 2 * 16));
        memcpy(&lanes[i], &bits, sizeof(bits));
      }
    } else {
      memcpy(lanes, words, sizeof(words));
    }
  }

  DS_JIT_DETAIL_INLINE void store(T* row, long long packet) const {
    uint4 words[kWords];
    memcpy(words, lanes, sizeof(words));
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      uint4* const place = reinterpret_cast<uint4*>(row) + (packet * kWords) + i;
      if (__isGlobal(row)) {
        __stcs(place, words[i]);  // It leaves the caches to the rows that are read again.
      } else {
        *place = words[i];
      }
    }
  }

  T lanes[Lanes];
};

template <int Lanes, class Visit, class... Packets>
DS_JIT_DETAIL_INLINE void each_lane(const Visit& visit, const Packets&... packets) {
#pragma unroll
  for (int lane = 0; lane < Lanes; ++lane) visit(lane, packets.lanes[lane]...);
}

}  // namespace ds_jit::detail

#endif
