"""The cases of evoformer_attn."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ds_jit._check.case import HALF_TYPES, Case, Cases, Op, Random, random_case
from ds_jit._check.comparison import assert_within
from ds_jit._check.formulas import evoformer as formulas

_ROUNDINGS = 3
_LEAST_SIZE = 1e-3  # The smallest probabilities are subnormal in float16.


def assert_right(results: Sequence[Tensor], inputs: Sequence[Tensor], grad_o: Tensor) -> None:
    """Allows each element a few roundings of its own terms, which vary widely under a softmax."""
    tolerance = _ROUNDINGS * torch.finfo(grad_o.dtype).eps
    wanted, sizes = formulas.with_gradients(inputs, grad_o), formulas.term_sizes(inputs, grad_o)
    for actual, expected, size in zip(results, wanted, sizes, strict=True):
        unit = size + expected.abs() + _LEAST_SIZE
        assert_within(actual / unit, expected / unit, atol=tolerance)


def forward_and_backward(op: Op, inputs: Sequence[Tensor | None], grad_o: Tensor) -> list[Tensor]:
    """Takes q, k, v and two biases. Returns the output, and the gradient of each that is given."""

    def unwritten(shape: Sequence[int], dtype: torch.dtype = torch.float32) -> Tensor:
        return grad_o.new_full(shape, torch.nan, dtype=dtype)

    q, k, v, *biases = (grad_o.new_empty(0) if x is None else x for x in inputs)
    tokens, heads = q.shape[-3:-1]
    lse = unwritten((q.shape[:-3].numel(), heads, tokens + -tokens % 32))
    o, *grads = (unwritten(q.shape, q.dtype) for _ in range(4))
    grads += [unwritten(bias.shape) for bias in biases]
    op.attention(q, k, v, *biases, o, lse)
    op.attention_bwd(grad_o, q, k, v, o, lse, torch.empty_like(lse), *biases, *grads)
    return [o, *(grad for grad, x in zip(grads, inputs, strict=True) if x is not None)]


def _attend(op: Op, random: Random, head_size: int) -> None:
    shape = batch, sequences, tokens, heads, _ = 1, 2, 70, 2, head_size
    mask, pair = random(batch, sequences, 1, 1, tokens), random(batch, 1, heads, tokens, tokens)
    inputs = [random(shape), random(shape), random(shape), mask.masked_fill(mask > 1, -1e4), pair]
    grad_o = random(shape)
    assert_right(forward_and_backward(op, inputs, grad_o), inputs, grad_o)


def _cases(device: str) -> list[Case]:
    return [
        replace(random_case(_attend, device, dtype, head_size=size), least_architecture=80)
        for dtype in HALF_TYPES
        for size in (8, 32, 56)
    ]


CASES: dict[str, Cases] = {"evoformer_attn": _cases}
