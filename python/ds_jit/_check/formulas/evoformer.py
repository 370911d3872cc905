"""What the Evoformer's attention computes, in float64, on [..., tokens, heads, head size]."""

from collections.abc import Sequence

import torch
from torch import Tensor


def scores(q: Tensor, k: Tensor, biases: Sequence[Tensor]) -> Tensor:
    """They are rounded to float32, in which a bias of -1e9 swallows the rest of a score."""
    return sum(biases, _dots(q.double(), k.double()) * q.shape[-1] ** -0.5).float().double()


def weights(q: Tensor, k: Tensor, biases: Sequence[Tensor]) -> Tensor:
    """A query whose scores are all -inf gets zeros."""
    biased = scores(q, k, biases)
    is_blind = biased.isneginf().all(-1, keepdim=True)
    return biased.masked_fill(is_blind, 0).softmax(-1).masked_fill(is_blind, 0)


def with_gradients(inputs: Sequence[Tensor], grad_o: Tensor) -> list[Tensor]:
    """The output for q, k, v and any biases, and then the gradient of each of them."""
    q, k, v, *biases = leaves = [x.detach().double().requires_grad_() for x in inputs]
    with torch.enable_grad():
        o = _mix(weights(q, k, biases), v)
        return [o.detach(), *torch.autograd.grad(o, leaves, grad_o.double())]


def term_sizes(inputs: Sequence[Tensor], grad_o: Tensor) -> list[Tensor]:
    """For each element of `with_gradients`, the norm of the terms that are rounded on its way."""
    grad_o, q, k, v, *biases = (x.detach().double() for x in (grad_o, *inputs))
    p = weights(q, k, biases)
    o = _mix(p, v)
    o_squares = _mix(p**2, v**2) + o**2
    delta, delta_squares = (x.sum(-1).mT[..., None] for x in (grad_o * o, grad_o**2 * o_squares))
    score_squares = p**2 * ((_dots(grad_o, v) - delta) ** 2 + delta_squares)
    squares = [
        o_squares,
        _mix(score_squares, k**2) / q.shape[-1],
        _mix(score_squares.mT, q**2) / q.shape[-1],
        _mix(p.mT**2, grad_o**2),
        *(score_squares.sum_to_size(bias.shape) for bias in biases),
    ]
    return [each.sqrt() for each in squares]


def _dots(left: Tensor, right: Tensor) -> Tensor:
    return torch.einsum("...qhd,...khd->...hqk", left, right)


def _mix(matrix: Tensor, vectors: Tensor) -> Tensor:
    return torch.einsum("...hqk,...khd->...qhd", matrix, vectors)
