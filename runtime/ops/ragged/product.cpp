#include "runtime/ops/ragged/product.h"

#include "base/error.h"
#include "kernels_src/ops/ragged/tilings.h"
#include "runtime/cuda/driver_api.h"
#include "runtime/op_support/geometry.h"
#include "runtime/ops/ragged/ops.h"
#include "runtime/ops/ragged/packets.h"

namespace ds_jit::runtime::ragged {
namespace {

using namespace ds_jit::ragged;

constexpr DTypes kByteTypes = {DType::kInt8, DType::kUInt8};

std::vector<TemplateArguments> product_variants() {
  std::vector<TemplateArguments> variants;
  for (const TemplateArguments& each : each_of(kHalfTypes, {16, 8, 4})) {
    for (const int rows : {kFewRows, kManyRows}) variants.push_back({each[0], each[1], rows});
  }
  return variants;
}

const ShippedKernel product_kernel({.file = "ops/ragged/product.cu",
                                    .function = "ragged::multiply_groups",
                                    .variants = product_variants(),
                                    .ops = {&product_op},
                                    .least_architecture = kLeastArchitecture});

Activation activation_numbered(int number) {
  using enum Activation;
  for (const Activation activation : {kGelu, kRelu, kSilu, kIdentity}) {
    if (static_cast<int>(activation) == number) return activation;
  }
  fail<ValueError>("activation is {}; pass GELU (0), RELU (1), SILU (2) or IDENTITY (6)", number);
}

// `ends` is left out if there is one matrix, and the tensors then have no axis of experts.
void launch_product(const Operands& operands, const Product& given, const Array& ends) {
  const int rows = rows_of_matrix(operands, given.input, "hidden_states", "[rows, depth]");
  rows_of_matrix(operands, given.output, "output", "[rows, columns]");
  const std::int64_t depth = given.input.columns();
  const std::int64_t columns = given.output.columns();
  const int experts = ends ? require_between(ends.size(), "the number of experts", 1) : 1;
  const int bits = given.weight_bits;
  if (const int multiple = 8 * gpu::kPacketBytes / bits; columns % multiple != 0) {
    fail<ValueError>("output has {} columns; with {}-bit weights, pad them to a multiple of {}",
                     columns, bits, multiple);
  }
  const auto for_each_expert = [&](const Extents& shape) {
    return ends ? shape.replacing(0, {experts, shape[0]}) : shape;
  };
  const auto of_columns = [&](const Array& array, std::string_view name) {
    return in_packets(operands, array, name, for_each_expert({columns}));
  };

  const Array input = in_packets(operands, given.input, "hidden_states", {rows, depth});
  operands.check_writable(given.output, "output");
  const Array output = in_packets(operands, given.output, "output", {rows, columns});
  const Array weights =
      bits == 16 ? in_packets(operands, given.weights, "weight", for_each_expert({depth, columns}))
                 : in_packets(operands, given.weights, "weight",
                              for_each_expert({depth, columns * bits / 8}), kByteTypes);
  const Array scales = bits == 16 ? Array() : of_columns(given.scales, "scales");
  const Array biases = given.biases ? of_columns(given.biases, "bias") : Array();
  const GroupedProduct arguments{.output = output.data,
                                 .input = input.data,
                                 .weights = weights.data,
                                 .scales = scales.data,
                                 .biases = biases.data,
                                 .expert_ends = elements_of<long long>(ends),
                                 .experts = experts,
                                 .rows = rows,
                                 .depth = static_cast<int>(depth),
                                 .columns = static_cast<int>(columns),
                                 .activation = activation_numbered(given.activation)};

  const int tile_rows = rows / experts < 2 * kFewRows ? kFewRows : kManyRows;
  const ProductTiling tiling = product_tiling(tile_rows);
  // There are most tiles if as many experts as possible end with a tile of one row.
  const int short_tiles = std::min(experts, rows);
  const std::int64_t tiles_down = short_tiles + ((rows - short_tiles) / tile_rows);
  cuda::Geometry geometry =
      in_blocks(tiles_down * ceil_divide(columns, tiling.columns()), tiling.threads());
  geometry.shared_bytes = tiling.shared_bytes(tile_rows, bits);
  const Kernel& kernel = product_kernel.on(input.device, {input.dtype, bits, tile_rows});
  // The GPU's architecture does not tell, since it may be running PTX for an older one.
  const auto most_threads = [&] {
    return kernel.prepare(operands.host(), jit::Style::kPlain, input.device)
        .on_gpu()
        .attribute(cuda::kMaxThreads);
  };
  if (tile_rows == kManyRows && most_threads() == kWarpgroupThreads) {
    geometry.block[0] = kWarpgroupThreads;
    geometry.shared_bytes = kWarpgroupSharedBytes;
  }
  launch(operands.host(), kernel, input.device, geometry, arguments);
  operands.finish_writing(given.output, output);
}

}  // namespace

void multiply(Host& host, const Product& product) {
  launch_product(Operands(host, product.input, "hidden_states", kHalfTypes), product, {});
}

void multiply_groups(Host& host, const Product& product, const Array& expert_ends) {
  const Operands operands(host, product.input, "hidden_states", kHalfTypes);
  const Array ends = operands.contiguous(expert_ends, "total_rows_before_expert", kInt64Only);
  require_rank(ends, "total_rows_before_expert", 1, "[experts]");
  launch_product(operands, product, ends);
}

}  // namespace ds_jit::runtime::ragged
