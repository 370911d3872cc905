"""Calls DS4Sci_EvoformerAttention as OpenFold does, and compares it with float64."""

import ds_jit  # isort: skip

import torch
from deepspeed.ops.deepspeed4science import DS4Sci_EvoformerAttention

from ds_jit._check.cases.evoformer import assert_right

SEQUENCES, TOKENS, HEADS, SIZE = 3, 75, 4, 32


def compare(dtype, has_pair_bias, make_grad):
    def leaf(*shape):
        return torch.randn(shape, dtype=dtype, device="cuda", requires_grad=True)

    q, k, v = (leaf(1, SEQUENCES, HEADS, TOKENS, SIZE).transpose(-2, -3) for _ in range(3))
    is_present = torch.rand(1, SEQUENCES, 1, 1, TOKENS, device="cuda") < 0.8
    is_present[:, -1] = False  # A sequence of padding.
    biases = [(1e9 * (is_present.float() - 1)).to(dtype).requires_grad_()]
    if has_pair_bias:
        biases.append(leaf(1, 1, TOKENS, TOKENS, HEADS).permute(0, 1, 4, 2, 3))

    o = DS4Sci_EvoformerAttention(q, k, v, list(biases))
    grad_o = make_grad(o)
    inputs = [q, k, v, *biases]
    assert_right([o, *torch.autograd.grad(o, inputs, grad_o)], inputs, grad_o)


torch.manual_seed(0)
compare(torch.bfloat16, True, torch.randn_like)
compare(torch.float16, True, torch.randn_like)
compare(torch.bfloat16, False, lambda o: o.new_ones(()).expand_as(o))
assert any("evoformer::pair_grad" in kernel["name"] for kernel in ds_jit.stats()["kernels"])
