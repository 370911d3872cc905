#include "runtime/ops/inference/heads.h"

#include "base/error.h"
#include "runtime/op_support/copy.h"
#include "runtime/op_support/geometry.h"
#include "runtime/ops/inference/ops.h"

namespace ds_jit::runtime::inference {
namespace {

const ShippedKernel rotate_kernel({.file = "ops/inference/rotary.cu",
                                   .function = "inference::rotate",
                                   .variants = each_of(kFloatTypes),
                                   .ops = {&transformer_inference}});

constexpr std::array kNames{"query", "key", "value"};
constexpr std::int64_t kPaddedKeys = 128;

// DeepSpeed doubles a size that is just 32 or 64, and its callers slice the result.
std::int64_t padded_size(std::int64_t size) {
  require_between(size, "the size of a head to pad", 0, 128);
  return size < 32 ? 32 : size < 64 ? 64 : 128;
}

Qkv gathered(Host& host, const Qkv& heads, bool padded) {
  const Operands operands(host, heads[0], kNames[0]);
  Qkv copies;
  for (size_t i = 0; i < heads.size(); ++i) {
    operands.check(heads[i], kNames[i]);
    require_rank(heads[i], kNames[i], 4, "[batch, heads, tokens, size]");
    Extents shape = heads[i].shape;
    if (padded) shape[3] = padded_size(shape[3]);
    if (padded && i > 0) {
      require_between(std::exchange(shape[2], kPaddedKeys), "the number of keys to pad", 0,
                      kPaddedKeys);
    }
    copies[i] = operands.empty(shape);
  }
  for (size_t i = 0; i < heads.size(); ++i) copy(host, heads[i], copies[i]);
  return copies;
}

}  // namespace

Array as_heads(const Array& array, std::string_view name, std::int64_t heads) {
  require_rank(array, name, 3, "[batch, tokens, hidden]");
  if (heads < 1 || array.columns() % heads != 0) {
    fail<ValueError>(
        "{} has {} channels, which do not divide into {} heads; correct the head count", name,
        array.columns(), heads);
  }
  return array.split(2, heads, array.columns() / heads).transposed(1, 2);
}

void check_rotary(const Rotary& rotary, std::int64_t head_size) {
  if (rotary.size < 0 || rotary.size % 2 != 0 || rotary.size > head_size) {
    fail<ValueError>("rotary_dim is {}; give an even number up to the head size, {}", rotary.size,
                     head_size);
  }
}

void rotate(Host& host, const Array& heads, const Rotary& rotary, int first_position) {
  constexpr unsigned kThreads = 128;
  constexpr std::int64_t kHeadsPerThread = 4;  // They share a sine and a cosine.
  constexpr std::int64_t kMaxGridHeight = 65535;
  if (rotary.size == 0) return;
  const Rotation rotation{.rotary = rotary,
                          .data = heads.data,
                          .batch_stride = heads.strides[0],
                          .head_stride = heads.strides[1],
                          .token_stride = heads.strides[2],
                          .batch = heads.shape[0],
                          .heads = static_cast<int>(heads.shape[1]),
                          .tokens = require_between(heads.shape[2], "the number of tokens", 0),
                          .first_position = first_position};
  cuda::Geometry geometry = in_blocks(
      ceil_divide(rotation.batch * rotation.tokens * (rotary.size / 2), kThreads), kThreads);
  geometry.grid[1] = std::min(ceil_divide(rotation.heads, kHeadsPerThread), kMaxGridHeight);
  launch(host, rotate_kernel, heads, geometry, rotation);
}

std::array<Array, 2> apply_rotary(Host& host, const Array& query, const Array& key,
                                  const Rotary& rotary, int first_position, int heads) {
  const Operands operands(host, query, "query");
  check_rotary(rotary, as_heads(query, "query", heads).columns());
  require_between(first_position, "offset", 0);
  operands.check_writable(query, "query");
  operands.check_writable(key, "key");
  std::array both{operands.contiguous(query, "query"),
                  operands.with_shape(key, "key", query.shape)};
  for (const Array& each : both) {
    rotate(host, as_heads(each, "query", heads), rotary, first_position);
    operands.finish_writing(each, each);
  }
  return both;
}

Array stack_heads(Host& host, const Array& qkv, int heads) {
  const Array parts =
      as_heads(qkv, "the product", std::int64_t{3} * heads).split(1, 3, heads).transposed(0, 1);
  const std::int64_t size = parts.columns();
  Array stacked = host.empty(parts.shape.with(-1, size % 64 == 0 ? size : padded_size(size)), qkv);
  copy(host, parts, stacked);
  return stacked;
}

Qkv split_heads(Host& host, const Qkv& qkv, int heads, bool padded) {
  Qkv views;
  for (size_t i = 0; i < qkv.size(); ++i) views[i] = as_heads(qkv[i], kNames[i], heads);
  return gathered(host, views, padded);
}

Qkv pad_heads(Host& host, const Qkv& qkv) { return gathered(host, qkv, true); }

}  // namespace ds_jit::runtime::inference
