// Computes, packs and unpacks the 4- and 8-bit codes of the integer quantizer. DeepSpeed builds
// with fast math, so producing the same bytes requires the same approximate division.
#pragma once

#include "kernels_src/common/rows.h"
#include "kernels_src/ops/quantization/arguments.h"

namespace ds_jit::quantization {

using gpu::unrolled;

// Unlike fmaxf, it keeps a NaN.
struct LargestOrNan {
  __forceinline__ float operator()(float a, float b) const {
#if __CUDA_ARCH__ >= 800
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return a > b || isnan(a) ? a : b;
#endif
  }
};

// Codes cannot stand for a NaN or an infinity, and loss scaling must see them. With one in the
// group the span is not finite, so neither is the step, nor any value that is decoded with it.
struct Range {
  float low, high;

  template <class Row>
  __forceinline__ Range(const Row& row, bool asymmetric) : low(INFINITY), high(-INFINITY) {
    const LargestOrNan largest;
    if (asymmetric) {
      row.each_value([&](float value) {
        low = fminf(low, value);
        high = largest(high, value);
      });
      high = gpu::across_row(high, largest);
      low = -gpu::across_row(-low, gpu::Largest());
    } else {
      row.each_value([&](float value) { high = largest(high, fabsf(value)); });
      high = gpu::across_row(high, largest);
      low = -high;
    }
  }

  __forceinline__ float span() const { return high - low; }
};

// A scaled value lies between the lowest code and one above the highest.
__forceinline__ int nearest_code(float scaled, int bits) {
  return min(__float2int_rn(scaled), (1 << (bits - 1)) - 1);
}

// The step and centre that map one group's codes to values.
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

  // `index` counts values, not bytes.
  static __forceinline__ Codes at(const void* codes, int64_t index) {
    return {Bytes::at(codes, index >> (Bits == 4 ? 1 : 0))};
  }
  __forceinline__ void store_at(void* codes, int64_t index) const {
    bytes.store_at(codes, index >> (Bits == 4 ? 1 : 0));
  }

  static __forceinline__ Codes of(const gpu::Packet<int, Lanes>& codes) {
    if constexpr (Bits == 8) {
      return {Bytes::of([&](int i) { return static_cast<uint8_t>(codes[i]); })};
    } else {
      // Offset by 8, the codes need no masks, and one multiply-add places each.
      constexpr unsigned kOffsets = 0x88888888;
      unsigned word = kOffsets;
      unrolled<Lanes>([&](int i) { word += codes[i] * (1U << (4 * (i ^ 1))); });
      return {Bytes::of([&](int i) { return static_cast<uint8_t>((word ^ kOffsets) >> (8 * i)); })};
    }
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
