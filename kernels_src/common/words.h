// Helps kernels that copy data of any dtype, with one word of 1 to 16 bytes for each thread.
#pragma once

#include <ds_jit/detail/basics.h>

#include "kernels_src/common/shapes.h"

namespace ds_jit::gpu {

__forceinline__ int64_t this_index() { return (int64_t{blockIdx.x} * kWordThreads) + threadIdx.x; }

// Returns the position along the innermost axis, and removes that axis from the flat index.
__forceinline__ int64_t take(int64_t& index, int64_t extent) {
  const int64_t position = index % extent;
  index /= extent;
  return position;
}

// A null source reads as zeros.
__forceinline__ void move_word(int bytes, void* to, int64_t to_index, const void* from,
                               int64_t from_index) {
  const auto move = [&](auto word) {
    using Word = decltype(word);
    if (from != nullptr) word = static_cast<const Word*>(from)[from_index];
    static_cast<Word*>(to)[to_index] = word;
  };
  switch (bytes) {
      // clang-format off
    case 16: return move(uint4{});
    case 8: return move(uint2{});
    case 4: return move(uint32_t{});
    case 2: return move(uint16_t{});
    default: return move(uint8_t{});
      // clang-format on
  }
}

}  // namespace ds_jit::gpu
