// Routes tokens through a mixture of experts. Each token makes `top_k` choices, and the tables that
// have an entry for each choice are [tokens, top_k].
#pragma once

#include "runtime/launch/host.h"

namespace ds_jit::runtime::ragged {

// Writes each choice's share of the softmax, its expert, and its offset among that expert's tokens.
// The offsets continue from `expert_counts`, to which it adds.
void choose_experts(Host& host, const Array& expert_counts, const Array& scores,
                    const Array& experts, const Array& offsets, const Array& logits,
                    const Array& batch_metadata);

// Copies each token to one row of `by_expert` for each of its choices, and notes those in `slots`.
void scatter_to_experts(Host& host, const Array& by_expert, const Array& expert_ends,
                        const Array& slots, const Array& tokens, const Array& expert_counts,
                        const Array& experts, const Array& offsets);

// Sums each token's rows, weighted by their scores, and zeroes `expert_counts`.
void gather_from_experts(Host& host, const Array& tokens, const Array& by_expert,
                         const Array& scores, const Array& slots, const Array& expert_counts,
                         bool normalizes);

}  // namespace ds_jit::runtime::ragged
