"""What the Evoformer's attention computes, in float64."""

from collections.abc import Sequence

import torch
from torch import Tensor


def scores(q: Tensor, k: Tensor, biases: Sequence[Tensor]) -> Tensor:
    """They are rounded to float32, in which a bias of -1e9 swallows the rest of a score."""
    dots = torch.einsum("...qhd,...khd->...hqk", q.double(), k.double()) * q.shape[-1] ** -0.5
    return sum(biases, dots).float().double()


def attention(q: Tensor, k: Tensor, v: Tensor, *biases: Tensor) -> Tensor:
    """On [..., tokens, heads, head size]. A query whose scores are all -inf gives zeros."""
    biased = scores(q, k, biases)
    is_blind = biased.isneginf().all(-1, keepdim=True)
    weights = biased.masked_fill(is_blind, 0).softmax(-1).masked_fill(is_blind, 0)
    return torch.einsum("...hqk,...khd->...qhd", weights, v.double())


def with_gradients(inputs: Sequence[Tensor], grad_o: Tensor) -> list[Tensor]:
    """The output for q, k, v and any biases, and then the gradient of each of them."""
    leaves = [x.detach().double().requires_grad_() for x in inputs]
    with torch.enable_grad():
        o = attention(*leaves)
        return [o.detach(), *torch.autograd.grad(o, leaves, grad_o.double())]
