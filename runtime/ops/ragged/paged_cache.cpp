#include "runtime/ops/ragged/paged_cache.h"

#include <bit>
#include <cmath>

#include "base/error.h"
#include "runtime/op_support/geometry.h"
#include "runtime/ops/ragged/ops.h"
#include "runtime/ops/ragged/packets.h"

namespace ds_jit::runtime::ragged {
namespace {

using namespace ds_jit::ragged;

constexpr int kPacketPair = 16;  // The elements that a thread appends.

const ShippedKernel append_kernel({.file = "ops/ragged/append.cu",
                                   .function = "ragged::append_to_cache",
                                   .variants = each_of(kHalfTypes),
                                   .ops = {&device_op},
                                   .least_architecture = kLeastArchitecture});

Pages pages_of(const Array& array, std::string_view name) {
  const auto stride_of = [&](int axis) { return array.shape[axis] > 1 ? array.strides[axis] : 0; };
  const int lanes = lanes_of(array.dtype);
  const bool are_heads_adjacent = array.shape[2] == 1 || array.strides[2] == array.shape[3];
  if (!are_heads_adjacent || array.strides[3] != 1 || stride_of(0) % lanes != 0 ||
      stride_of(1) % lanes != 0 || !are_aligned({array.data})) {
    fail<ValueError>(
        "{} has the strides {}; the heads of each token must be contiguous and start at a multiple "
        "of 16 bytes, so allocate the cache with torch.empty",
        name, array.strides.text());
  }
  return {array.data, stride_of(0), stride_of(1)};
}

void launch_append(const Operands& operands, const Array& given_cache, const Projections& given,
                   const BatchTensors& batch, const Rotary& rotary) {
  if (given_cache.rank() != 5 || given_cache.shape[2] != 2) {
    fail<ValueError>(
        "kv_cache has the shape {}; give it as [blocks, block_size, 2, heads, head_size]",
        given_cache.shape.text());
  }
  const Array halves = given_cache.transposed(2, 1).transposed(1, 0);
  const PagedCache cache = paged_cache_of(operands, halves.at(0), halves.at(1), "kv_cache");
  if (rotary.size % kPacketPair != 0 || rotary.size > cache.head_size) {
    fail<ValueError>(
        "{} elements of each head would be rotated; that must be a multiple of {}, and at most the "
        "head size of {}",
        rotary.size, kPacketPair, cache.head_size);
  }
  operands.check_writable(given_cache, "kv_cache");
  if (rotary.size > 0) operands.check_writable(given.queries, "q");
  const int group = group_of(operands, given.queries, cache);
  const auto tokens = static_cast<int>(given.queries.rows());
  const Extents shape{tokens, std::int64_t{cache.heads} * cache.head_size};
  const Array queries = rows_in_packets(operands, given.queries, "q", given.queries.shape);
  const Array keys = rows_in_packets(operands, given.keys, "k", shape);
  const Array values = rows_in_packets(operands, given.values, "v", shape);
  const CheckedBatch checked(operands, batch, CheckedBatch::Needs::kEverything, tokens);

  const int query_heads = rotary.size > 0 ? group * cache.heads : 0;
  const std::int64_t blocks_per_token =
      ceil_divide((query_heads + (std::int64_t{2} * cache.heads)) * cache.head_size / kPacketPair,
                  kAppendThreads);
  const CacheAppend arguments{.queries = rows_argument(queries),
                              .keys = rows_argument(keys),
                              .values = rows_argument(values),
                              .query_heads = query_heads,
                              .cache = cache,
                              .rotary = rotary,
                              .batch = checked.argument(),
                              .blocks_per_token = static_cast<int>(blocks_per_token)};
  launch(operands.host(), append_kernel, given_cache,
         in_blocks(tokens * blocks_per_token, kAppendThreads), arguments);
  operands.finish_writing(given_cache, given_cache);
  if (rotary.size > 0) operands.finish_writing(given.queries, queries);
}

}  // namespace

PagedCache paged_cache_of(const Operands& operands, const Array& keys, const Array& values,
                          std::string_view name) {
  operands.check(keys, name);
  operands.check(values, name);
  require_rank(keys, name, 4, "[blocks, block_size, heads, head_size]");
  if (values.shape != keys.shape) {
    fail<ValueError>("the keys have the shape {} and the values {}; give them one shape",
                     keys.shape.text(), values.shape.text());
  }
  const std::int64_t head_size = keys.shape[3];
  if (head_size == 0 || head_size % kPacketPair != 0 || head_size > kMaxHeadSize) {
    fail<ValueError>("{} has heads of {} elements; the size must be a multiple of {}, up to {}",
                     name, head_size, kPacketPair, kMaxHeadSize);
  }
  const auto page_size =
      static_cast<unsigned>(require_between(keys.shape[1], "the cache's block size", 1));
  if (!std::has_single_bit(page_size)) {
    fail<ValueError>("{} has blocks of {} tokens; that must be a power of two", name, page_size);
  }
  return {.keys = pages_of(keys, name),
          .values = pages_of(values, name),
          .pages = require_between(keys.shape[0], "the cache's number of blocks", 1),
          .page_size = static_cast<int>(page_size),
          .log2_page_size = std::countr_zero(page_size),
          .heads = require_between(keys.shape[2], "the cache's number of heads", 1,
                                   kMaxExtent / head_size),
          .head_size = static_cast<int>(head_size)};
}

int group_of(const Operands& operands, const Array& queries, const PagedCache& cache) {
  rows_of_matrix(operands, queries, "q", "[tokens, heads * head_size]");
  const int width = cache.heads * cache.head_size;
  if (queries.columns() == 0 || queries.columns() % width != 0) {
    fail<ValueError>(
        "a row of q has {} elements; give it a multiple of the cache's {} heads of {} elements",
        queries.columns(), cache.heads, cache.head_size);
  }
  return static_cast<int>(queries.columns() / width);
}

void append(Host& host, const Array& cache, const Projections& projections,
            const BatchTensors& batch) {
  launch_append(Operands(host, cache, "kv_cache", kHalfTypes), cache, projections, batch, {});
}

void append_rotated(Host& host, const Array& cache, const Projections& projections,
                    const BatchTensors& batch, std::int64_t rotary_size, float theta) {
  if (!std::isfinite(theta) || theta <= 0) {
    fail<ValueError>("theta_base is {}; pass a positive number such as 10000", theta);
  }
  launch_append(Operands(host, cache, "kv_cache", kHalfTypes), cache, projections, batch,
                {.size = require_between(rotary_size, "rotary_dim", 0), .theta = theta});
}

void append_rotated(Host& host, const Array& cache, const Projections& projections,
                    const BatchTensors& batch, const Array& frequencies) {
  const Operands operands(host, cache, "kv_cache", kHalfTypes);
  // Older releases of DeepSpeed pass them in the cache's dtype.
  const Array checked =
      operands.contiguous(frequencies, "inv_freq", {DType::kFloat32, cache.dtype});
  require_rank(checked, "inv_freq", 1, "[rotary_dim / 2]");
  launch_append(
      operands, cache, projections, batch,
      {.size = 2 * require_between(checked.size(), "the size of inv_freq", 0, kMaxHeadSize / 2),
       .frequencies = checked.data,
       .has_float_frequencies = checked.dtype == DType::kFloat32});
}

}  // namespace ds_jit::runtime::ragged
