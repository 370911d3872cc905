#pragma once

#include <cstdint>

#include "runtime/arrays/framework.h"
#include "runtime/ops/op.h"

// Random layerwise token dropping. Indices are int32, and the data may have any dtype.
namespace ds_jit::runtime::random_ltd {

const Op& op();

// In place, along the last axis.
Array sort_tokens(Framework& framework, const Array& indices, std::int64_t tokens);

// Activations are [batch, tokens, channels], or without `batch_first` [tokens, batch, channels].
Array gather_tokens(Framework& framework, const Array& all, const Array& indices, bool batch_first);
Array scatter_tokens(Framework& framework, const Array& all, const Array& chosen,
                     const Array& indices, bool batch_first);

// Masks are [batch, 1, tokens, tokens]. The first has a leading axis of layers, as its indices do.
Array gather_masks(Framework& framework, const Array& masks, const Array& indices);
Array crop_masks(Framework& framework, const Array& masks, std::int64_t kept);

}  // namespace ds_jit::runtime::random_ltd
