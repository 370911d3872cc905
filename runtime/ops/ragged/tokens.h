// Implements the first and the last step of a model on a ragged batch: embedding its tokens, and
// picking those whose logits are wanted.
#pragma once

#include <cstdint>

#include "runtime/ops/ragged/batch.h"

namespace ds_jit::runtime::ragged {

// `positions` may be left out. `position_offset` is added to each token's position.
void embed(Host& host, const Array& output, const Array& token_ids, const Array& words,
           const Array& positions, int position_offset, const BatchTensors& batch);

void gather_last_tokens(Host& host, const Array& output, const Array& tokens,
                        const BatchTensors& batch);

}  // namespace ds_jit::runtime::ragged
