// Encodes, decodes and packs the 4- to 12-bit floats of fp_quantizer.
#pragma once

#include "kernels_src/common/random.h"
#include "kernels_src/ops/quantization/arguments.h"

namespace ds_jit::quantization {

using gpu::unrolled;

// Converts between float32 and a small float, by moving bits.
class FloatCoder {
 public:
  __forceinline__ explicit FloatCoder(const FloatFormat& format)
      : dropped_(23 - format.mantissa_bits),
        widening_(9 + format.mantissa_bits - format.bits),
        rebias_((128U - (1U << (format.bits - format.mantissa_bits - 2))) << 23),
        sign_(1U << (format.bits - 1)),
        largest_(format.largest) {}

  // Ties round away from zero. A magnitude below the smallest normal number is raised to it, except
  // that an exact zero gets the lowest code.
  __forceinline__ unsigned nearest(float value) const {
    return code_of(value, value == 0 ? 0 : magnitude(value, 1U << (dropped_ - 1)));
  }

  __forceinline__ unsigned stochastic(float value, const gpu::RandomBits& random_bits,
                                      int lane) const {
    const unsigned code = magnitude(value, random_bits.bits(lane) << (dropped_ - 16));
    // Between the smallest negative and positive numbers, the random choice is that of the sign.
    const bool tiny = fabsf(value) < smallest();
    const float sign = tiny ? value - (((2 * random_bits.uniform(lane)) - 1) * smallest()) : value;
    return code_of(sign, tiny ? magnitude(0, 0) : code);
  }

  // The code must be in the highest bits. Lower bits are ignored.
  __forceinline__ float value_of(unsigned code) const {
    const unsigned kept = 0x80000000U | ((sign_ - 1) << dropped_);
    return __uint_as_float(((static_cast<int>(code) >> widening_) & kept) + rebias_);
  }

 private:
  __forceinline__ float smallest() const { return __uint_as_float(rebias_ + (1U << 23)); }

  __forceinline__ unsigned magnitude(float value, unsigned nudge) const {
    const float clamped = fminf(fmaxf(fabsf(value), smallest()), largest_);
    return (__float_as_uint(clamped) + nudge - rebias_) >> dropped_;
  }

  __forceinline__ unsigned code_of(float sign, unsigned magnitude) const {
    return static_cast<int>(__float_as_uint(sign)) < 0 ? magnitude | sign_ : magnitude;
  }

  int dropped_;   // How many of float32's mantissa bits the format lacks.
  int widening_;  // How many more exponent bits float32 has.
  unsigned rebias_;
  unsigned sign_;
  float largest_;
};

// A run of bytes within a group. With 6-bit codes it may start at any even address, so it is
// accessed in 16-bit words.
template <int Bits, int Bytes>
struct Words {
  static auto word() {
    if constexpr (Bits == 6) return uint16_t();
    if constexpr (Bits != 6) return uint32_t();
  }
  using Word = decltype(word());
  static constexpr int kWordBits = 8 * sizeof(Word);
  static constexpr int kCount = Bytes * 8 / kWordBits;

  __forceinline__ void load(const uint8_t* source) {
    unrolled<kCount>([&](int i) { words[i] = reinterpret_cast<const Word*>(source)[i]; });
  }
  __forceinline__ void store(uint8_t* destination) const {
    unrolled<kCount>([&](int i) { reinterpret_cast<Word*>(destination)[i] = words[i]; });
  }

  // Returns the field in the highest bits. The bits below it are not cleared.
  __forceinline__ unsigned field(int start, int width) const {
    const int word = (start + width - 1) / kWordBits;
    const int in_word = start + width - (word * kWordBits);
    const unsigned high = words[word] << (32 - in_word);
    return in_word < width ? high | (words[word - 1] << (32 - kWordBits) >> in_word) : high;
  }
  __forceinline__ void add_field(int start, int width, unsigned value) {
    const int word = start / kWordBits;
    const int shift = start % kWordBits;
    words[word] |= value << shift;
    if (shift + width > kWordBits) words[word + 1] |= value >> (kWordBits - shift);
  }

  unsigned words[kCount];
};

// The memory layout of codes of one bit width.
template <int Bits>
struct Width {
  static constexpr int kBits = Bits;
  using Codes = Words<Bits, kFloatLanes * Bits / 8>;
  using Scale = Words<Bits, kScaleBytes>;

  static __forceinline__ uint8_t* place(const FloatCoding& args, int64_t group, int column) {
    const int64_t group_bytes = (args.matrix.columns / kFloatLanes * int64_t{Bits}) + kScaleBytes;
    return args.codes + (group * group_bytes) + (column / kFloatLanes * int64_t{Bits});
  }
};

template <class Body>
__forceinline__ void with_width(int bits, const Body& body) {
  switch (bits) {
      // clang-format off
    case 4: return body(Width<4>());
    case 6: return body(Width<6>());
    case 8: return body(Width<8>());
    default: return body(Width<12>());
      // clang-format on
  }
}

}  // namespace ds_jit::quantization
