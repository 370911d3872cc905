#include "runtime/ops/random_ltd.h"

#include "base/error.h"
#include "layout/arguments.h"
#include "runtime/arrays/copy.h"
#include "runtime/arrays/launch.h"
#include "runtime/arrays/operands.h"

namespace ds_jit::runtime::random_ltd {
namespace {

constexpr DTypes kIndexTypes = {DType::kInt32};

struct Kernels {
  const KernelFamily& sort = KernelFamily::untyped("layout", "tokens.cu", "sort_tokens");
  const KernelFamily& move = KernelFamily::untyped("layout", "tokens.cu", "move_tokens");
  const KernelFamily& masks = KernelFamily::untyped("layout", "tokens.cu", "gather_masks");
};

const Kernels& kernels() {
  static const Kernels all;
  return all;
}

cuda::Geometry for_each_of(std::int64_t count) {
  return in_blocks(ceil_divide(count, layout::kThreads), layout::kThreads);
}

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
  const Array indices = operands.any(given, "sorted_indices", kIndexTypes);
  const int word_bytes = word_bytes_for({&all, &chosen});
  const int per_word = word_bytes / all.element_bytes();
  const int batch_axis = batch_first ? 0 : 1;
  const auto side_of = [&](const Array& array) {
    return layout::TokenMove::Side{array.data, array.strides[batch_axis] / per_word,
                                   array.strides[1 - batch_axis] / per_word};
  };
  const layout::TokenMove arguments{.all = side_of(all),
                                    .chosen = side_of(chosen),
                                    .indices = reinterpret_cast<const int*>(indices.data),
                                    .batch = indices.shape[0],
                                    .kept = indices.shape[1],
                                    .tokens = all.shape[1 - batch_axis],
                                    .words = all.columns() / per_word,
                                    .word_bytes = word_bytes,
                                    .gathers = gathers};
  launch(operands.framework(), kernels().move, all, for_each_of(chosen.size() / per_word),
         arguments);
}

void require_masks(const Array& masks) {
  if (masks.rank() != 4 || masks.shape[1] != 1 || masks.shape[2] != masks.shape[3]) {
    fail<ValueError>("dense_mask has the shape {}; give it as [batch, 1, tokens, tokens]",
                     masks.shape.text());
  }
}

}  // namespace

const Op& op() {
  static const Op declared{{&kernels().sort, &kernels().move, &kernels().masks, &copy_kernel()}};
  return declared;
}

Array sort_tokens(Framework& framework, const Array& indices, std::int64_t tokens) {
  const Operands operands(framework, indices, "indices", kIndexTypes);
  const Array sorted = operands.any(indices, "indices");
  const Array counts =
      operands.empty({indices.rows(), require_between(tokens, "original_tokens", 0)});
  const layout::TokenSort arguments{.indices = reinterpret_cast<int*>(sorted.data),
                                    .counts = reinterpret_cast<int*>(counts.data),
                                    .kept = require_between(indices.columns(), "a row's length", 0),
                                    .tokens = static_cast<int>(tokens)};
  launch(framework, kernels().sort, indices, in_blocks(indices.rows(), layout::kThreads),
         arguments);
  operands.finish_writing(indices, sorted);
  return indices;
}

Array gather_tokens(Framework& framework, const Array& all, const Array& indices,
                    bool batch_first) {
  const Operands operands(framework, all, "activations", {});
  Array chosen = operands.empty(chosen_shape(all, indices, batch_first));
  move(operands, all.strides[-1] == 1 ? all : operands.any(all, "activations"), chosen, indices,
       batch_first, true);
  return chosen;
}

Array scatter_tokens(Framework& framework, const Array& all, const Array& chosen,
                     const Array& indices, bool batch_first) {
  const Operands operands(framework, all, "activations", {});
  const Array source =
      operands.shaped(chosen, "layer_activations", chosen_shape(all, indices, batch_first));
  Array written = operands.any(all, "activations");
  move(operands, written, source, indices, batch_first, false);
  // The gradient of a sum is one number, expanded, and cannot be written to.
  if (std::ranges::count(all.strides.all(), 0) > 0 && written.data != all.data) return written;
  operands.finish_writing(all, written);
  return all;
}

Array gather_masks(Framework& framework, const Array& masks, const Array& indices) {
  const Operands operands(framework, masks, "dense_mask", {});
  require_masks(masks);
  if (indices.rank() != 3 || indices.shape[1] != masks.shape[0]) {
    fail<ValueError>("sorted_indices has the shape {}; give it as [layers, {}, kept]",
                     indices.shape.text(), masks.shape[0]);
  }
  const Array source = operands.any(masks, "dense_mask");
  const Array chosen = operands.any(indices, "sorted_indices", kIndexTypes);
  const std::int64_t kept = indices.columns();
  Array output = operands.empty(indices.shape.replacing(2, {1, kept, kept}));
  const layout::MaskGather arguments{.masks = source.data,
                                     .indices = reinterpret_cast<const int*>(chosen.data),
                                     .output = output.data,
                                     .layers = indices.shape[0],
                                     .batch = indices.shape[1],
                                     .kept = kept,
                                     .tokens = masks.columns(),
                                     .word_bytes = masks.element_bytes()};
  launch(framework, kernels().masks, masks, for_each_of(output.size()), arguments);
  return output;
}

Array crop_masks(Framework& framework, const Array& masks, std::int64_t kept) {
  const Operands operands(framework, masks, "dense_mask", {});
  require_masks(masks);
  require_between(kept, "truncated_seq_len", 0, masks.columns());
  const Array corner = masks.narrowed(2, 0, kept).narrowed(3, 0, kept);
  Array output = operands.empty(corner.shape);
  copy(framework, corner, output);
  return output;
}

}  // namespace ds_jit::runtime::random_ltd
