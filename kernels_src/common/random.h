// Philox 4x32-10 (Salmon et al., 2011): random bits as a function of a seed and a counter.
#pragma once

#include "kernels_src/common/packet.h"

namespace ds_jit::gpu {

// Provides sixteen random bits for each of up to eight lanes.
class RandomBits {
 public:
  __forceinline__ RandomBits(uint64_t seed, uint64_t call, uint64_t index)
      : words_{low(index), high(index), low(call), high(call)} {
    unsigned key_low = low(seed);
    unsigned key_high = high(seed);
#pragma unroll
    for (int round = 0; round < 10; ++round) {
      const uint64_t first = uint64_t{0xD2511F53} * words_[0];
      const uint64_t second = uint64_t{0xCD9E8D57} * words_[2];
      words_[0] = high(second) ^ words_[1] ^ key_low;
      words_[1] = low(second);
      words_[2] = high(first) ^ words_[3] ^ key_high;
      words_[3] = low(first);
      key_low += 0x9E3779B9;
      key_high += 0xBB67AE85;
    }
  }

  __forceinline__ unsigned bits(int lane) const {
    return (words_[lane / 2] >> (16 * (lane % 2))) & 0xffffU;
  }

  // Between 0 and 1, with a mean of exactly a half.
  __forceinline__ float uniform(int lane) const {
    return (static_cast<float>(bits(lane)) + 0.5F) * 0x1p-16F;
  }

 private:
  static __forceinline__ unsigned low(uint64_t value) { return static_cast<unsigned>(value); }
  static __forceinline__ unsigned high(uint64_t value) { return low(value >> 32); }

  unsigned words_[4];  // NOLINT(modernize-use-default-member-init): they come from the arguments.
};

}  // namespace ds_jit::gpu
