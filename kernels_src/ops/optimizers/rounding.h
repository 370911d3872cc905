// Defines the two ways in which an optimizer stores a float in a narrower tensor, on both the GPU
// and the CPU. Each is made for one piece of a row, and takes an element's index in that piece.
#pragma once

#include <ds_jit/detail/basics.h>

#include "kernels_src/ops/optimizers/tensor_table.h"

namespace ds_jit::optimizers {

struct NearestRounding {
  template <class Table>
  DS_JIT_DETAIL_INLINE NearestRounding(const Table& /*table*/, typename Table::Piece /*piece*/,
                                       unsigned /*pass*/ = 0) {}

  template <class T>
  DS_JIT_DETAIL_INLINE void store(T& place, float value, int /*index*/, int /*column*/) const {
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
                                          unsigned pass = 0)
      : key_(static_cast<unsigned>(table.extents[piece.row].parameter * 2) + pass) {
    key_ = mixed(key_ + kSpacing) + static_cast<unsigned>(*table.counters[piece.row]);
    key_ = mixed(key_) + static_cast<unsigned>(piece.start >> kTileBits);
    key_ = mixed(key_);
  }

  // On the CPU, a NaN must have no low bits to carry, as for ClosedBfloat16.
  template <class Bfloat16>
  DS_JIT_DETAIL_INLINE void store(Bfloat16& place, float value, int index, int column) const {
    static_assert(sizeof(Bfloat16) == 2 && !detail::same<Bfloat16, half>);
    auto bits = static_cast<int>(detail::bits_of(value));
#ifdef __CUDACC__
    bits = bits < 0x7fff0000 ? bits : 0x7fff0000;  // The GPU's NaN would carry into the sign.
#endif
    reinterpret_cast<uint16_t&>(place) = static_cast<uint16_t>((bits + noise(index, column)) >> 16);
  }

 private:
  static constexpr unsigned kSpacing = 0x9e3779b9;  // 2^32 divided by the golden ratio.
  static constexpr int kTileBits = 11;
  static_assert(1 << kTileBits == kTileElements);

  // MurmurHash3's finalizer, less its last step. Philox would cost more than the update does.
  static DS_JIT_DETAIL_INLINE unsigned mixed(unsigned word) {
    word = (word ^ (word >> 16)) * 0x85ebca6bU;
    return (word ^ (word >> 13)) * 0xc2b2ae35U;
  }

  // One hash serves all of an element's columns. Each takes sixteen uniform bits, with an upper
  // byte of its own. AMSGrad's maximum shares the second moment's, so that it never ends below it.
  [[nodiscard]] DS_JIT_DETAIL_INLINE unsigned noise(int index, int column) const {
    const unsigned word = mixed(key_ + (index * kSpacing));
    if (column == kWeight) return word >> 16;
    return (column == kFirstMoment ? word >> 8 : word) & 0xffffU;
  }

  unsigned key_;
};

}  // namespace ds_jit::optimizers
