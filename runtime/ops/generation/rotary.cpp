#include "runtime/ops/generation/rotary.h"

#include "runtime/op_support/geometry.h"
#include "runtime/ops/generation/ops.h"

namespace ds_jit::runtime::generation {
namespace {

const ShippedKernel angles_kernel({.file = "ops/generation/inputs.cu",
                                   .function = "generation::tabulate_angles",
                                   .variants = each_of(kFloatTypes),
                                   .ops = {&op}});

}  // namespace

Array rotary_table(Host& host, const Array& positions, const Array& frequencies, float scale) {
  const Operands operands(host, positions, "position_ids", {DType::kInt64});
  require_rank(positions, "position_ids", 2, "[batch, tokens]");
  const Array places = operands.contiguous(positions, "position_ids");
  const Array rates = operands.contiguous(frequencies, "inv_freq", kFloatTypes);
  const int pairs = require_between(rates.size(), "the size of inv_freq", 1);
  Array table = operands.empty({places.shape[0], places.shape[1], 2LL * pairs}, DType::kFloat32);
  const RotaryAngles angles{.positions = reinterpret_cast<const long long*>(places.data),
                            .frequencies = rates.data,
                            .count = places.size() * pairs,
                            .pairs = pairs,
                            .scale = scale,
                            .table = reinterpret_cast<float*>(table.data)};
  launch(host, angles_kernel.on(table.device, {rates.dtype}), table.device, by_words(angles.count),
         angles);
  return table;
}

}  // namespace ds_jit::runtime::generation
