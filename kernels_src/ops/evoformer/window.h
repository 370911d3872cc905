// Locates one head's part of the tensors in global memory, and moves its fragments to and from
// registers.
#pragma once

#include "kernels_src/ops/evoformer/patch.h"

namespace ds_jit::evoformer {

// A matrix of 16-bit floats from some corner on. It reads as zeros beyond its edges, and a store
// there is dropped. A row consists of whole, aligned packets.
template <class T>
struct Window {
  __forceinline__ Window from(int row, int column = 0) const {
    return {data + (int64_t{row} * stride) + column, stride, rows - row, columns - column};
  }

  __forceinline__ LeftFragment fragment(int first_column) const {
    LeftFragment loaded{};
    each_word(first_column, [&](int i, const T* pair) {
      loaded.words[i] = *reinterpret_cast<const unsigned*>(pair);
    });
    return loaded;
  }

  __forceinline__ void store(int first_column, const LeftFragment& fragment) const {
    each_word(first_column,
              [&](int i, T* pair) { *reinterpret_cast<unsigned*>(pair) = fragment.words[i]; });
  }

  T* data;
  int stride;
  int rows, columns;

 private:
  template <class Visit>
  __forceinline__ void each_word(int first_column, const Visit& visit) const {
    unrolled<4>([&](int i) {
      const int row = Patch::row_of(2 * i);
      const int column = first_column + Patch::column_of(2 * i);
      if (row < rows && column < columns) visit(i, from(row, column).data);
    });
  }
};

// One head of one sequence.
template <class T>
struct Head {
  __forceinline__ Window<const T> of(const void* tensor) const {
    return tokens_of(static_cast<const T*>(tensor));
  }
  __forceinline__ Window<T> of(void* tensor) const { return tokens_of(static_cast<T*>(tensor)); }

  __forceinline__ const float* mask_bias() const {
    return inputs.mask_bias + (sequence * inputs.tiles * kTile);
  }

  // It has no rows if there is no pair bias.
  __forceinline__ Window<const T> pair_bias() const {
    const int rows = inputs.pair_bias != nullptr ? inputs.tokens : 0;
    const int64_t first_row = ((int64_t{entry} * inputs.heads) + head) * rows;
    return {static_cast<const T*>(inputs.pair_bias) + (first_row * inputs.pair_stride),
            inputs.pair_stride, rows, inputs.pair_stride};
  }

  // Among the heads of all sequences.
  __forceinline__ int64_t index() const { return (sequence * inputs.heads) + head; }

  const Inputs& inputs;
  int entry;
  int64_t sequence;  // Among those of the whole batch.
  int head;

 private:
  template <class Element>
  __forceinline__ Window<Element> tokens_of(Element* tensor) const {
    const int stride = inputs.heads * inputs.head_size;
    return {tensor + (sequence * inputs.tokens * stride) + (int64_t{head} * inputs.head_size),
            stride, inputs.tokens, inputs.head_size};
  }
};

// The work of a block in a grid of [batch, sequences, heads, tiles]. Blocks that run together then
// find one another's keys, and the pair bias, in the L2 cache.
template <class T>
struct HeadTile {
  static __forceinline__ HeadTile of_block(const Inputs& inputs) {
    unsigned block = blockIdx.x;
    const int tile = gpu::take_axis(block, inputs.tiles);
    const int head = gpu::take_axis(block, inputs.heads);
    return {{inputs, static_cast<int>(block / inputs.sequences), block, head}, tile};
  }

  Head<T> head;
  int tile;
};

}  // namespace ds_jit::evoformer
