#include "runtime/ops/random_ltd/tokens.h"

#include "base/error.h"
#include "kernels_src/ops/random_ltd/arguments.h"
#include "runtime/op_support/copy.h"
#include "runtime/op_support/geometry.h"
#include "runtime/op_support/operands.h"

namespace ds_jit::runtime::random_ltd {
namespace {

using namespace ds_jit::random_ltd;

constexpr DTypes kIndexTypes = {DType::kInt32};

const ShippedKernel sort_kernel({.file = "ops/random_ltd/tokens.cu",
                                 .function = "random_ltd::sort_tokens",
                                 .ops = {&op}});

const ShippedKernel move_kernel({.file = "ops/random_ltd/tokens.cu",
                                 .function = "random_ltd::move_tokens",
                                 .ops = {&op}});

const ShippedKernel masks_kernel({.file = "ops/random_ltd/tokens.cu",
                                  .function = "random_ltd::gather_masks",
                                  .ops = {&op}});

// The shape of the tokens that the indices choose.
Extents chosen_shape(const Array& all, const Array& indices, bool batch_first) {
  require_rank(all, "activations", 3,
               batch_first ? "[batch, tokens, channels]" : "[tokens, batch, channels]");
  const std::int64_t batch = all.shape[batch_first ? 0 : 1];
  if (indices.rank() != 2 || indices.shape[0] != batch) {
    fail<ValueError>("sorted_indices has the shape {}; give it as [{}, kept]", indices.shape.text(),
                     batch);
  }
  return all.shape.with(batch_first ? 1 : 0, indices.shape[1]);
}

// The channels of both must be contiguous.
void move(const Operands& operands, const Array& all, const Array& chosen, const Array& given,
          bool batch_first, bool gathers) {
  const Array indices = operands.contiguous(given, "sorted_indices", kIndexTypes);
  const int word_bytes = word_bytes_for({&all, &chosen});
  const int per_word = word_bytes / all.element_bytes();
  const int batch_axis = batch_first ? 0 : 1;
  const auto side_of = [&](const Array& array) {
    return TokenMove::Side{array.data, array.strides[batch_axis] / per_word,
                           array.strides[1 - batch_axis] / per_word};
  };
  const TokenMove arguments{.all = side_of(all),
                            .chosen = side_of(chosen),
                            .indices = reinterpret_cast<const int*>(indices.data),
                            .batch = indices.shape[0],
                            .kept = indices.shape[1],
                            .tokens = all.shape[1 - batch_axis],
                            .words = all.columns() / per_word,
                            .word_bytes = word_bytes,
                            .gathers = gathers};
  launch(operands.host(), move_kernel.on(all.device, {}), all.device,
         by_words(chosen.size() / per_word), arguments);
}

void require_masks(const Array& masks) {
  if (masks.rank() != 4 || masks.shape[1] != 1 || masks.shape[2] != masks.shape[3]) {
    fail<ValueError>("dense_mask has the shape {}; give it as [batch, 1, tokens, tokens]",
                     masks.shape.text());
  }
}

}  // namespace

const Op op{.name = "random_ltd", .borrowed = {{&copy_kernel}}};

Array sort_tokens(Host& host, const Array& indices, std::int64_t tokens) {
  const Operands operands(host, indices, "indices", kIndexTypes);
  const Array sorted = operands.contiguous(indices, "indices");
  const Array counts =
      operands.empty({indices.rows(), require_between(tokens, "original_tokens", 0)});
  const TokenSort arguments{.indices = reinterpret_cast<int*>(sorted.data),
                            .counts = reinterpret_cast<int*>(counts.data),
                            .kept = require_between(indices.columns(), "a row's length", 0),
                            .tokens = static_cast<int>(tokens)};
  launch(host, sort_kernel.on(indices.device, {}), indices.device,
         in_blocks(indices.rows(), gpu::kWordThreads), arguments);
  operands.finish_writing(indices, sorted);
  return indices;
}

Array gather_tokens(Host& host, const Array& all, const Array& indices, bool batch_first) {
  const Operands operands(host, all, "activations", {});
  Array chosen = operands.empty(chosen_shape(all, indices, batch_first));
  move(operands, all.strides[-1] == 1 ? all : operands.contiguous(all, "activations"), chosen,
       indices, batch_first, true);
  return chosen;
}

Array scatter_tokens(Host& host, const Array& all, const Array& chosen, const Array& indices,
                     bool batch_first) {
  const Operands operands(host, all, "activations", {});
  const Array source =
      operands.with_shape(chosen, "layer_activations", chosen_shape(all, indices, batch_first));
  operands.check_writable(all, "activations");
  Array written = operands.contiguous(all, "activations");
  move(operands, written, source, indices, batch_first, false);
  // The gradient of a sum is one number, expanded, and cannot be written to.
  if (std::ranges::count(all.strides.all(), 0) > 0 && written.data != all.data) return written;
  operands.finish_writing(all, written);
  return all;
}

Array gather_masks(Host& host, const Array& masks, const Array& indices) {
  const Operands operands(host, masks, "dense_mask", {});
  require_masks(masks);
  if (indices.rank() != 3 || indices.shape[1] != masks.shape[0]) {
    fail<ValueError>("sorted_indices has the shape {}; give it as [layers, {}, kept]",
                     indices.shape.text(), masks.shape[0]);
  }
  const Array source = operands.contiguous(masks, "dense_mask");
  const Array chosen = operands.contiguous(indices, "sorted_indices", kIndexTypes);
  const std::int64_t kept = indices.columns();
  Array output = operands.empty(indices.shape.replacing(2, {1, kept, kept}));
  const MaskGather arguments{.masks = source.data,
                             .indices = reinterpret_cast<const int*>(chosen.data),
                             .output = output.data,
                             .layers = indices.shape[0],
                             .batch = indices.shape[1],
                             .kept = kept,
                             .tokens = masks.columns(),
                             .word_bytes = masks.element_bytes()};
  launch(host, masks_kernel.on(masks.device, {}), masks.device, by_words(output.size()), arguments);
  return output;
}

Array crop_masks(Host& host, const Array& masks, std::int64_t kept) {
  const Operands operands(host, masks, "dense_mask", {});
  require_masks(masks);
  require_between(kept, "truncated_seq_len", 0, masks.columns());
  const Array corner = masks.narrowed(2, 0, kept).narrowed(3, 0, kept);
  Array output = operands.empty(corner.shape);
  copy(host, corner, output);
  return output;
}

}  // namespace ds_jit::runtime::random_ltd
