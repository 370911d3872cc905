// Defines the two ways in which an optimizer stores a float in a narrower tensor, on both the GPU
// and the CPU. Each starts at the first element of a piece of a row, and `skip` moves it on.
// Taking an index instead would cost the CPU's vector loops more than the random bits do.
#pragma once

#include <ds_jit/detail/basics.h>

#include "kernels_src/ops/optimizers/tensor_table.h"

namespace ds_jit::optimizers {

struct NearestRounding {
  template <class Table>
  DS_JIT_DETAIL_INLINE NearestRounding(const Table& /*table*/, typename Table::Piece /*piece*/,
                                       unsigned /*pass*/ = 0) {}

  DS_JIT_DETAIL_INLINE void skip(int /*elements*/) {}

  template <class T>
  DS_JIT_DETAIL_INLINE void store(T& place, float value, int /*column*/) const {
    place = value;
  }
};

// Rounds to one of the two nearest bfloat16s, with chances that make the mean exact. The random
// bits are a hash of the parameter's number, its count of steps and the element's index. Replicas
// and resumed runs therefore agree, and a CUDA graph, which advances the count, draws new bits.
class StochasticRounding {
 public:
  // A pass that reads what another one rounded needs a number, and so bits, of its own.
  template <class Table>
  DS_JIT_DETAIL_INLINE StochasticRounding(const Table& table, typename Table::Piece piece,
                                          unsigned pass = 0) {
    const unsigned parameter = table.extents[piece.row].parameter;
    const auto steps = static_cast<unsigned>(*table.counters[piece.row]);
    const auto tile = static_cast<unsigned>(piece.start / kTileElements);
    first_ = mixed(mixed(mixed((2 * parameter) + pass) + steps) + tile);
    second_ = mixed(first_);
  }

  DS_JIT_DETAIL_INLINE void skip(int elements) {
    first_ += elements * kFirstStride;
    second_ += elements * kSecondStride;
  }

  // On the CPU, a NaN must have no low bits to carry, as for ClosedBfloat16.
  template <class Bfloat16>
  DS_JIT_DETAIL_INLINE void store(Bfloat16& place, float value, int column) const {
    static_assert(sizeof(Bfloat16) == 2 && !detail::same<Bfloat16, half>);
    auto bits = static_cast<int>(detail::bits_of(value));
#ifdef __CUDACC__
    bits = bits < 0x7fff0000 ? bits : 0x7fff0000;  // The GPU's NaN would carry into the sign.
#endif
    reinterpret_cast<uint16_t&>(place) = static_cast<uint16_t>((bits + noise(column)) >> 16);
  }

 private:
  static constexpr unsigned kFirstStride = 0x9e3779b9;  // 2^32 divided by the golden ratio.
  static constexpr unsigned kSecondStride = 0x85ebca6b;

  // MurmurHash3's finalizer, offset so that zero does not stay zero.
  static DS_JIT_DETAIL_INLINE unsigned mixed(unsigned word) {
    word += kFirstStride;
    word = (word ^ (word >> 16)) * 0x85ebca6bU;
    word = (word ^ (word >> 13)) * 0xc2b2ae35U;
    return word ^ (word >> 16);
  }

  // Only a piece's start is hashed thoroughly: doing so for each element makes Lion a fifth slower
  // with AVX2. One word then serves all of an element's columns, each with an upper byte of its
  // own. AMSGrad's maximum shares the second moment's bits, so that it never ends below it.
  [[nodiscard]] DS_JIT_DETAIL_INLINE unsigned noise(int column) const {
    const unsigned word = (first_ ^ second_) * 0xc2b2ae35U;
    if (column == kWeight) return word >> 16;
    // A product's low half repeats along the row, unless the high half is folded into it.
    return (column == kFirstMoment ? word >> 8 : word ^ (word >> 16)) & 0xffffU;
  }

  // Two arithmetic progressions along the piece.
  unsigned first_;
  unsigned second_;
};

}  // namespace ds_jit::optimizers
