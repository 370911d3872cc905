// Checks a layer's paged KV cache, and appends a batch's keys and values to it.
#pragma once

#include <cstdint>

#include "kernels_src/ops/ragged/arguments.h"
#include "runtime/ops/ragged/batch.h"

namespace ds_jit::runtime::ragged {

// Both are [pages, page_size, heads, head_size]. A cache is too large to copy, so this throws
// ValueError if its layout does not suit.
ds_jit::ragged::PagedCache paged_cache_of(const Operands& operands, const Array& keys,
                                          const Array& values, std::string_view name);

// Returns how many query heads share each head of the cache.
int group_of(const Operands& operands, const Array& queries,
             const ds_jit::ragged::PagedCache& cache);

// Each is [tokens, heads * head_size].
struct Projections {
  Array queries, keys, values;
};

// The cache is [pages, page_size, 2, heads, head_size]. The last two functions also rotate the
// queries, in place, and the keys on their way to the cache.
void append(Host& host, const Array& cache, const Projections& projections,
            const BatchTensors& batch);
void append_rotated(Host& host, const Array& cache, const Projections& projections,
                    const BatchTensors& batch, std::int64_t rotary_size, float theta);
void append_rotated(Host& host, const Array& cache, const Projections& projections,
                    const BatchTensors& batch, const Array& frequencies);

}  // namespace ds_jit::runtime::ragged
