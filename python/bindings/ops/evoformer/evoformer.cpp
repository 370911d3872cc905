#include "python/bindings/core/op_binding.h"
#include "python/bindings/torch/arrays.h"
#include "runtime/ops/evoformer/attention.h"

namespace ds_jit::python::evoformer {
namespace {

namespace ops = runtime::evoformer;

void attention(const Array& q, const Array& k, const Array& v, const Array& bias1,
               const Array& bias2, const Array& o, const Array& lse) {
  ops::attend(torch_host(), {q, k, v, bias1, bias2, o, lse});
}

// `delta` is a workspace for DeepSpeed's kernel, and too small for ours.
void attention_bwd(const Array& grad_o, const Array& q, const Array& k, const Array& v,
                   const Array& o, const Array& lse, const Array& /*delta*/, const Array& bias1,
                   const Array& bias2, const Array& grad_q, const Array& grad_k,
                   const Array& grad_v, const Array& grad_bias1, const Array& grad_bias2) {
  ops::differentiate(torch_host(), {q, k, v, bias1, bias2, o, lse}, grad_o,
                     {grad_q, grad_k, grad_v, grad_bias1, grad_bias2});
}

const OpBinding evoformer_binding(ops::op, [](py::module_& op) {
  define(op, "attention(q, k, v, bias1, bias2, o, lse, /)", attention);
  define(op,
         "attention_bwd(grad_o, q, k, v, o, lse, delta, bias1, bias2, grad_q, grad_k, grad_v, "
         "grad_bias1, grad_bias2, /)",
         attention_bwd);
});

}  // namespace
}  // namespace ds_jit::python::evoformer
