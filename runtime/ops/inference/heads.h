#pragma once

#include <array>
#include <cstdint>

#include "kernels_src/ops/inference/arguments.h"
#include "runtime/op_support/operands.h"

// Splitting, padding and rotating attention heads.
namespace ds_jit::runtime::inference {

using namespace ds_jit::inference;

using Qkv = std::array<Array, 3>;

// [batch, tokens, heads * size], viewed as [batch, heads, tokens, size]. Throws ValueError.
Array as_heads(const Array& array, std::string_view name, std::int64_t heads);

// Throws ValueError unless this rotary embedding fits a head of this size.
void check_rotary(const Rotary& rotary, std::int64_t head_size);

// In place, on [batch, heads, tokens, size].
void rotate(Host& host, const Array& heads, const Rotary& rotary, int first_position);

// On [batch, tokens, heads * size]; in place, if they are contiguous.
std::array<Array, 2> apply_rotary(Host& host, const Array& query, const Array& key,
                                  const Rotary& rotary, int first_position, int heads);

// For the Triton attention in DeepSpeed's diffusers layers, which takes heads of 32, 64 or 128,
// and 128 keys. All give [batch, heads, tokens, size], the first with a leading axis of three.
Array stack_heads(Host& host, const Array& qkv, int heads);
Qkv split_heads(Host& host, const Qkv& qkv, int heads, bool padded);
Qkv pad_heads(Host& host, const Qkv& qkv);

}  // namespace ds_jit::runtime::inference
