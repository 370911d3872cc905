#include "base/error.h"
#include "python/bindings/core/op_binding.h"
#include "python/bindings/torch/arrays.h"
#include "runtime/ops/ragged/ops.h"
#include "runtime/ops/ragged/product.h"

namespace ds_jit::python::ragged {
namespace {

using namespace runtime::ragged;
using In = const Array&;

int integer_bits(int bits) {
  if (bits != 4 && bits != 8) fail<ValueError>("num_bits is {}; pass 4 or 8", bits);
  return bits;
}

void mixed_moe_gemm(In output, In input, In weights, In scales, In biases, In expert_ends, int bits,
                    int activation) {
  multiply_groups(torch_host(),
                  {output, input, weights, scales, biases, activation, integer_bits(bits)},
                  expert_ends);
}

const OpBinding cutlass_ops_binding(product_op, [](py::module_& op) {
  define(op,
         "moe_gemm(output, hidden_states, weight, bias, total_rows_before_expert, activation, /)",
         [](In output, In input, In weights, In biases, In expert_ends, int activation) {
           multiply_groups(torch_host(), {output, input, weights, {}, biases, activation},
                           expert_ends);
         });
  // DeepSpeed's MixedMoEGEMM calls moe_gemm with the arguments of mixed_moe_gemm.
  for (const std::string_view name : {"mixed_moe_gemm", "moe_gemm"}) {
    define(op,
           format_text("{}(output, hidden_states, weight, scales, bias, total_rows_before_expert, "
                       "num_bits, activation, /)",
                       name),
           mixed_moe_gemm);
  }
  define(op, "mixed_gemm(output, hidden_states, weight, scales, bias, num_bits, activation, /)",
         [](In output, In input, In weights, In scales, In biases, int bits, int activation) {
           multiply(torch_host(),
                    {output, input, weights, scales, biases, activation, integer_bits(bits)});
         });
});

}  // namespace
}  // namespace ds_jit::python::ragged
