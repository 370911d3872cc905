// Implements random layerwise token dropping. Indices are int32, and the data may have any dtype.
#pragma once

#include <cstdint>

#include "runtime/launch/host.h"
#include "runtime/op_support/shipped_kernel.h"

namespace ds_jit::runtime::random_ltd {

extern const Op op;

// Sorts in place, along the last axis.
Array sort_tokens(Host& host, const Array& indices, std::int64_t tokens);

// Activations are [batch, tokens, channels], or without `batch_first` [tokens, batch, channels].
Array gather_tokens(Host& host, const Array& all, const Array& indices, bool batch_first);
Array scatter_tokens(Host& host, const Array& all, const Array& chosen, const Array& indices,
                     bool batch_first);

// Masks are [batch, 1, tokens, tokens]. The indices and the result of gather_masks have an extra
// leading axis of layers.
Array gather_masks(Host& host, const Array& masks, const Array& indices);
Array crop_masks(Host& host, const Array& masks, std::int64_t kept);

}  // namespace ds_jit::runtime::random_ltd
