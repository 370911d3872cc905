// Makes and checks the table of cosines and sines for the rotary embedding.
#pragma once

#include "runtime/ops/generation/stack.h"

namespace ds_jit::runtime::generation {

// For positions of [rows, tokens], returns float32 [rows, tokens, 2 * frequencies]: the cosines of
// position * frequency and then the sines, all multiplied by `scale`.
Array rotary_table(Host& host, const Array& positions, const Array& frequencies, float scale);

// Takes a contiguous table with one row, or one for each batch entry. It may be absent.
inline RotaryTable rotary_arguments(const Array& table) {
  if (!table) return {};
  return {reinterpret_cast<const float*>(table.data), table.shape[0] == 1 ? 0 : table.strides[0]};
}

}  // namespace ds_jit::runtime::generation
