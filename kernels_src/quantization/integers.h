// DeepSpeed builds with fast math, so giving its bytes takes its approximate division here too.
#pragma once

#include "arguments.h"
#include "gpu/rows.h"

namespace ds_jit::quantization {

using gpu::unrolled;

struct Range {
  float low, high;

  template <class Row>
  __forceinline__ Range(const Row& row, bool asymmetric) : low(INFINITY), high(-INFINITY) {
    if (asymmetric) {
      row.each_value([&](float value) {
        low = fminf(low, value);
        high = fmaxf(high, value);
      });
      high = gpu::across_row(high, gpu::Largest());
      low = -gpu::across_row(-low, gpu::Largest());
    } else {
      row.each_value([&](float value) { high = fmaxf(high, fabsf(value)); });
      high = gpu::across_row(high, gpu::Largest());
      low = -high;
    }
  }
};

__forceinline__ int nearest_code(float scaled, int bits) {
  const int limit = 1 << (bits - 1);
  return min(max(__float2int_rn(scaled), -limit), limit - 1);
}

// What one group's codes stand for.
struct Grid {
  static __forceinline__ Grid of(const Integers& integers, int64_t group) {
    if (!integers.asymmetric) return {integers.parameters[group], 0};
    return {integers.parameters[2 * group], integers.parameters[(2 * group) + 1]};
  }

  __forceinline__ void store(const Integers& integers, int64_t group) const {
    integers.parameters[integers.asymmetric ? 2 * group : group] = step;
    if (integers.asymmetric) integers.parameters[(2 * group) + 1] = centre;
  }

  __forceinline__ float value_of(int code) const {
    return fmaf(static_cast<float>(code), step, centre);
  }

  float step, centre;
};

template <int Bits, int Lanes>
struct Codes {
  using Bytes = gpu::Packet<uint8_t, Lanes * Bits / 8>;

  // An index counts values.
  static __forceinline__ Codes at(const void* codes, int64_t index) {
    return {Bytes::at(codes, index >> (Bits == 4 ? 1 : 0))};
  }
  __forceinline__ void store_at(void* codes, int64_t index) const {
    bytes.store_at(codes, index >> (Bits == 4 ? 1 : 0));
  }

  static __forceinline__ Codes of(const gpu::Packet<int, Lanes>& codes) {
    return {gpu::packet_of<uint8_t, Lanes * Bits / 8>([&](int i) {
      if constexpr (Bits == 8) return static_cast<uint8_t>(codes[i]);
      if constexpr (Bits == 4) {
        return static_cast<uint8_t>((codes[2 * i] * 16) | (codes[(2 * i) + 1] & 15));
      }
    })};
  }

  __forceinline__ int as_unsigned(int lane) const {
    if constexpr (Bits == 8) return bytes[lane];
    if constexpr (Bits == 4) return lane % 2 == 0 ? bytes[lane / 2] >> 4 : bytes[lane / 2] & 15;
  }
  __forceinline__ int as_signed(int lane) const {
    constexpr int kSign = 1 << (Bits - 1);
    return (as_unsigned(lane) ^ kSign) - kSign;
  }

  Bytes bytes;
};

}  // namespace ds_jit::quantization
