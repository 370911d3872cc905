// Implements the Evoformer's attention, softmax(q k / sqrt(head size) + bias1 + bias2) v, and its
// gradients. The caller allocates the results.
#pragma once

#include "runtime/launch/host.h"
#include "runtime/op_support/shipped_kernel.h"

namespace ds_jit::runtime::evoformer {

extern const Op op;

// An operand that is None or has no elements is absent.
struct Attention {
  Array q, k, v;  // [..., tokens, heads, head size]; with a bias, `...` is [batch, sequences].
  Array bias1;    // The mask bias, [batch, sequences, 1, 1, tokens]. It may be absent.
  Array bias2;    // The pair bias, [batch, 1, heads, tokens, tokens]. It may be absent.
  Array o;
  Array lse;  // [batch * sequences, heads, tokens rounded up to 32]. `attend` can do without it.
};

// Those of the biases are float32, and may be absent.
struct Gradients {
  Array q, k, v, bias1, bias2;
};

// Writes `o` and `lse`.
void attend(Host& host, const Attention& attention);

// Writes the gradients, given the `o` and `lse` that `attend` wrote.
void differentiate(Host& host, const Attention& attention, const Array& grad_o,
                   const Gradients& gradients);

}  // namespace ds_jit::runtime::evoformer
