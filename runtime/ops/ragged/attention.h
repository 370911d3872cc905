// Implements attention over a paged KV cache, for a batch that mixes prompts and single tokens.
#pragma once

#include "runtime/launch/host.h"

namespace ds_jit::runtime::ragged {

// `output` and `queries` are [tokens, heads * head_size], `keys` and `values` are
// [pages, page_size, cache heads, head_size], and `atoms` has an Atom in each row. With a `window`
// other than 0, a token sees only so many keys, including its own.
void attend(Host& host, const Array& output, const Array& queries, const Array& keys,
            const Array& values, const Array& atoms, float scale, bool is_causal, int window = 0);

}  // namespace ds_jit::runtime::ragged
