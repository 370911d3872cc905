#include "runtime/ops/evoformer/problem.h"

#include <cmath>

#include "base/error.h"
#include "runtime/op_support/copy.h"
#include "runtime/op_support/geometry.h"

namespace ds_jit::runtime::evoformer {
namespace {

using namespace ds_jit::evoformer;

constexpr int kLseMultiple = 32;  // DeepSpeed allocates it so.

const ShippedKernel mask_kernel({.file = "ops/evoformer/biases.cu",
                                 .function = "evoformer::pad_mask",
                                 .variants = each_of(kHalfTypes),
                                 .ops = {&op},
                                 .least_architecture = kLeastArchitecture});

bool is_packed(const Array& array) { return array.is_contiguous() && are_aligned({array.data}); }

}  // namespace

Problem::Problem(Host& host, const Attention& attention)
    : operands(host, attention.q, "q", kHalfTypes), attention_(attention) {
  const Array& q = attention.q;
  if (is_given(attention.bias1) || is_given(attention.bias2) || q.rank() < 3) {
    require_rank(q, "q", 5, "[batch, sequences, tokens, heads, head size]");
  }
  const int lanes = lanes_of(q.dtype);
  const int largest = std::max(kHeadSizes);
  if (q.columns() == 0 || q.columns() % lanes != 0 || q.columns() > largest) {
    fail<ValueError>("the head size is {}; it must be a multiple of {}, from {} to {}", q.columns(),
                     lanes, lanes, largest);
  }
  head_size = static_cast<int>(q.columns());
  heads = require_between(q.shape[-2], "the number of heads", 0, kMaxExtent / head_size);
  tokens = require_between(q.shape[-3], "the number of tokens", 0);
  sequences = q.rank() > 3 ? require_between(q.shape[-4], "the number of sequences", 0) : 1;
  for (int axis = 0; axis < q.rank() - 4; ++axis) batch *= q.shape[axis];

  operands.check_shape(attention.k, "k", q.shape);
  operands.check_shape(attention.v, "v", q.shape);
  if (is_given(attention.bias1)) operands.check_shape(attention.bias1, "bias1", mask_shape());
  if (is_given(attention.bias2)) operands.check_shape(attention.bias2, "bias2", pair_shape());
}

Extents Problem::lse_shape() const {
  return {batch * sequences, heads, round_up(tokens, kLseMultiple)};
}

std::int64_t Problem::tiles() const { return ceil_divide(tokens, kTile); }

int Problem::padded_head_size() const { return *std::ranges::lower_bound(kHeadSizes, head_size); }

void Problem::check_result(const Array& array, std::string_view name, const Extents& shape,
                           DTypes dtypes) const {
  operands.check_shape(array, name, shape, dtypes);
  operands.check_writable(array, name);
  if (is_given(array) && !is_packed(array)) {
    fail<ValueError>("{} must be contiguous and aligned to {} bytes; allocate it with torch.empty",
                     name, gpu::kPacketBytes);
  }
}

void* Problem::packed(const Array& array) {
  return is_packed(array) ? array.data : keep(operands.host().clone(array));
}

Inputs Problem::inputs() {
  const int pair_stride = static_cast<int>(round_up(tokens, lanes_of(attention_.q.dtype)));
  return {.queries = packed(attention_.q),
          .keys = packed(attention_.k),
          .values = packed(attention_.v),
          .mask_bias = padded_mask_bias(),
          .pair_bias = padded_pair_bias(pair_stride),
          .sequences = sequences,
          .tokens = tokens,
          .heads = heads,
          .head_size = head_size,
          .tiles = static_cast<int>(tiles()),
          .pair_stride = pair_stride,
          .scale = static_cast<float>(1 / std::sqrt(head_size))};
}

const float* Problem::padded_mask_bias() {
  const Array padded = operands.empty({batch * sequences, tiles() * kTile}, DType::kFloat32);
  const MaskPadding padding{
      .mask_bias = is_given(attention_.bias1) ? packed(attention_.bias1) : nullptr,
      .padded = static_cast<float*>(keep(padded)),
      .rows = padded.rows(),
      .tokens = tokens,
      .padded_tokens = padded.columns()};
  launch(operands.host(), mask_kernel, attention_.q, by_words(padded.size()), padding);
  return padding.padded;
}

// Every sequence reads the pair bias, so one copy that aligns its rows costs little.
const void* Problem::padded_pair_bias(int stride) {
  const Array& bias = attention_.bias2;
  if (!is_given(bias)) return nullptr;
  if (stride == tokens) return packed(bias);
  const Array padded = operands.empty(bias.shape.with(-1, stride));
  copy(operands.host(), bias, padded);
  return keep(padded);
}

}  // namespace ds_jit::runtime::evoformer
