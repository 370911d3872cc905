// Defines what one call of a decoder stack takes and gives.
#pragma once

#include <functional>
#include <vector>

#include "runtime/op_support/cublas.h"
#include "runtime/ops/generation/kv_buffer.h"

namespace ds_jit::runtime::generation {

// The framework's attention, which serves prompts. It takes a layer's index and its queries, keys
// and values as [batch, heads, tokens, size], and returns the queries' shape.
using Attend = std::function<Array(int, const Array&, const Array&, const Array&)>;

struct Request {
  [[nodiscard]] std::int64_t batch() const { return embeddings.shape[0]; }
  [[nodiscard]] std::int64_t tokens() const { return embeddings.shape[1]; }

  Array embeddings;  // [batch, tokens, width]
  Array rotary;      // As rotary_table gives it, or absent.
  Array mask;        // [batch, all tokens so far] with zeros for padding, or absent.
  Past past;
  Attend attend;
  Tf32 tf32 = Tf32::kForbidden;
  bool keeps_cache = true;
  bool keeps_layer_inputs = false;
};

struct HiddenStates {
  Array last;  // After the last norm.
  std::vector<Array> layer_inputs;
};

}  // namespace ds_jit::runtime::generation
