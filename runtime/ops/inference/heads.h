// Splits and pads attention heads, and applies the rotary embedding to them.
#pragma once

#include <array>
#include <cstdint>

#include "kernels_src/ops/inference/arguments.h"
#include "runtime/op_support/operands.h"

namespace ds_jit::runtime::inference {

using namespace ds_jit::inference;

using Qkv = std::array<Array, 3>;

// [batch, tokens, heads * size], viewed as [batch, heads, tokens, size]. Throws ValueError.
Array as_heads(const Array& array, std::string_view name, std::int64_t heads);

// Throws ValueError unless this rotary embedding fits a head of this size.
void check_rotary(const Rotary& rotary, std::int64_t head_size);

// Applies the rotary embedding in place to [batch, heads, tokens, size].
void rotate(Host& host, const Array& heads, const Rotary& rotary, int first_position);

// Applies the rotary embedding to a query and a key of [batch, tokens, heads * size]. Contiguous
// ones are changed in place.
std::array<Array, 2> apply_rotary(Host& host, const Array& query, const Array& key,
                                  const Rotary& rotary, int first_position, int heads);

// These prepare inputs for the Triton attention in DeepSpeed's diffusers layers, which needs a head
// size of 32, 64 or 128, and 128 keys. All return [batch, heads, tokens, size]; stack_heads adds a
// leading axis for the query, key and value.
Array stack_heads(Host& host, const Array& qkv, int heads);
Qkv split_heads(Host& host, const Qkv& qkv, int heads, bool padded);
Qkv pad_heads(Host& host, const Qkv& qkv);

}  // namespace ds_jit::runtime::inference
