#include "runtime/ops/evoformer/attention.h"

#include "runtime/op_support/copy.h"
#include "runtime/op_support/geometry.h"
#include "runtime/ops/evoformer/problem.h"

namespace ds_jit::runtime::evoformer {
namespace {

using namespace ds_jit::evoformer;

KernelDeclaration tiled(std::string_view file, std::string_view function) {
  return {.file = file,
          .function = function,
          .variants = each_of(kHalfTypes, kHeadSizes),
          .ops = {&op},
          .least_architecture = kLeastArchitecture};
}

const ShippedKernel forward_kernel(tiled("ops/evoformer/forward.cu", "evoformer::attend"));
const ShippedKernel query_kernel(tiled("ops/evoformer/query_grad.cu", "evoformer::query_grad"));
const ShippedKernel key_value_kernel(tiled("ops/evoformer/key_value_grad.cu",
                                           "evoformer::key_value_grad"));
const ShippedKernel pair_kernel(tiled("ops/evoformer/pair_grad.cu", "evoformer::pair_grad"));

const ShippedKernel sum_kernel({.file = "ops/evoformer/biases.cu",
                                .function = "evoformer::sum_parts",
                                .ops = {&op},
                                .least_architecture = kLeastArchitecture});

// Making one throws if the GPU is too old or the grid too large, before anything has run.
class TiledLaunch {
 public:
  TiledLaunch(const ShippedKernel& kernel, const Array& q, int head_size, std::int64_t blocks,
              int stage_bytes)
      : kernel_(kernel.on(q.device, {q.dtype, head_size})),
        device_(q.device),
        geometry_(in_blocks(blocks, kThreads)) {
    geometry_.shared_bytes = kStages * stage_bytes;
  }

  template <class Arguments>
  void operator()(Host& host, const Arguments& arguments) const {
    launch(host, kernel_, device_, geometry_, arguments);
  }

 private:
  const Kernel& kernel_;
  Device device_;
  cuda::Geometry geometry_;
};

float* floats_in(const Array& array) { return reinterpret_cast<float*>(array.data); }

std::int64_t head_tiles(const Problem& problem) {
  return problem.batch * problem.sequences * problem.heads * problem.tiles();
}

std::int64_t pair_tiles(const Problem& problem) {
  return problem.batch * problem.heads * problem.tiles() * problem.tiles();
}

// The pair bias often has too few tiles to fill the GPU, so its sequences are shared out as well.
int pair_parts(const Problem& problem, Device device) {
  constexpr std::int64_t kBlocksPerMultiprocessor = 8;
  constexpr std::int64_t kFewestSequences = 16;  // Or writing and adding the parts would dominate.
  const std::int64_t blocks = kBlocksPerMultiprocessor * cuda::multiprocessors_of(device.index);
  const std::int64_t parts = std::min(blocks / std::max<std::int64_t>(pair_tiles(problem), 1),
                                      problem.sequences / kFewestSequences);
  if (parts <= 1) return 1;
  return static_cast<int>(ceil_divide(problem.sequences, ceil_divide(problem.sequences, parts)));
}

// A bias's gradient, of which a kernel writes [rows, count, columns] parts. It may be absent.
class SummedGradient {
 public:
  SummedGradient(const Operands& operands, const Array& gradient, const Extents& parts)
      : operands_(operands), gradient_(gradient) {
    if (!is_given(gradient)) return;
    parts_ = parts[1] == 1 ? gradient : operands.empty(parts, DType::kFloat32);
    sum_ = {floats_in(parts_), floats_in(gradient), parts[0], parts[1], parts[2]};
  }

  [[nodiscard]] float* parts() const { return floats_in(parts_); }

  void finish() const {
    if (!parts_) return;
    if (sum_.count != 1) {
      launch(operands_.host(), sum_kernel.on(gradient_.device, {}), gradient_.device,
             by_words(gradient_.size()), sum_);
    }
    operands_.finish_writing(gradient_, gradient_);
  }

 private:
  const Operands& operands_;
  const Array& gradient_;
  Array parts_;
  PartSum sum_{};
};

void check_gradients(const Problem& problem, const Extents& shape, const Gradients& gradients) {
  problem.check_result(gradients.q, "grad_q", shape);
  problem.check_result(gradients.k, "grad_k", shape);
  problem.check_result(gradients.v, "grad_v", shape);
  if (is_given(gradients.bias1)) {
    problem.check_result(gradients.bias1, "grad_bias1", problem.mask_shape(), kFloat32Only);
  }
  if (is_given(gradients.bias2)) {
    problem.check_result(gradients.bias2, "grad_bias2", problem.pair_shape(), kFloat32Only);
  }
}

}  // namespace

const Op op{.name = "evoformer_attn", .borrowed = {{&copy_kernel}}};

void attend(Host& host, const Attention& attention) {
  Problem problem(host, attention);
  const Array &q = attention.q, &o = attention.o, &lse = attention.lse;
  problem.check_result(o, "o", q.shape);
  if (is_given(lse)) problem.check_result(lse, "lse", problem.lse_shape(), kFloat32Only);

  const int size = problem.padded_head_size();
  const TiledLaunch forward(forward_kernel, q, size, head_tiles(problem),
                            key_tiles_bytes(size) + tile_bytes(kTile));
  forward(host, Forward{.inputs = problem.inputs(),
                        .output = o.data,
                        .log_sum_exp = {is_given(lse) ? floats_in(lse) : nullptr,
                                        static_cast<int>(problem.lse_shape()[-1])}});
  problem.operands.finish_writing(o, o);
  if (is_given(lse)) problem.operands.finish_writing(lse, lse);
}

void differentiate(Host& host, const Attention& attention, const Array& grad_o,
                   const Gradients& gradients) {
  Problem problem(host, attention);
  const Operands& operands = problem.operands;
  const Array& q = attention.q;
  operands.check_shape(grad_o, "grad_o", q.shape);
  operands.check_shape(attention.o, "o", q.shape);
  operands.check_shape(attention.lse, "lse", problem.lse_shape(), kFloat32Only);
  check_gradients(problem, q.shape, gradients);

  const int size = problem.padded_head_size();
  const int parts = pair_parts(problem, q.device);
  const TiledLaunch query_grad(query_kernel, q, size, head_tiles(problem),
                               key_tiles_bytes(size) + tile_bytes(kTile));
  const TiledLaunch key_value_grad(key_value_kernel, q, size, head_tiles(problem),
                                   query_tiles_bytes(size) + tile_bytes(kTile));
  const TiledLaunch pair_grad(pair_kernel, q, size,
                              is_given(gradients.bias2) ? parts * pair_tiles(problem) : 0,
                              query_tiles_bytes(size) + key_tiles_bytes(size));

  const Array statistics = operands.empty(
      {head_tiles(problem), sizeof(QueryStatistics) / sizeof(float)}, DType::kFloat32);
  const SummedGradient mask(operands, gradients.bias1,
                            {problem.batch * problem.sequences, problem.heads, problem.tokens});
  const SummedGradient pair(operands, gradients.bias2,
                            {problem.batch, parts, problem.pair_shape().with(0, 1).product()});
  const Backward backward{.inputs = problem.inputs(),
                          .output = problem.packed(attention.o),
                          .output_grad = problem.packed(grad_o),
                          .log_sum_exp = {static_cast<float*>(problem.packed(attention.lse)),
                                          static_cast<int>(attention.lse.columns())},
                          .statistics = reinterpret_cast<QueryStatistics*>(statistics.data),
                          .query_grad = gradients.q.data,
                          .key_grad = gradients.k.data,
                          .value_grad = gradients.v.data,
                          .mask_grad_parts = mask.parts(),
                          .pair_grad_parts = pair.parts(),
                          .pair_parts = parts};
  query_grad(host, backward);
  key_value_grad(host, backward);
  if (is_given(gradients.bias2)) pair_grad(host, backward);

  for (const Array* each : {&gradients.q, &gradients.k, &gradients.v}) {
    operands.finish_writing(*each, *each);
  }
  mask.finish();
  pair.finish();
}

}  // namespace ds_jit::runtime::evoformer
