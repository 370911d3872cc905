"""What the ops that run from DeepSpeed's sources compute."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional


def random_fp6(*shape: int) -> Tensor:
    """Any of the numbers with a sign, three bits of exponent and two of fraction, as float16."""
    sign, exponent, fraction = (torch.randint(count, shape) for count in (2, 8, 4))
    magnitude = ((exponent > 0) + fraction / 4) * (exponent.clamp(min=1) - 3.0).exp2()
    return (magnitude * (1 - 2 * sign)).half()


def bert_shapes(width: int, inner: int) -> list[tuple[int, ...]]:
    """Those of a layer's parameters, in DeepSpeed's order."""
    norm = [(width,), (width,)]
    attention = [(3 * width, width), (3 * width,), (width, width), (width,)]
    return [*attention, *norm, (inner, width), (inner,), (width, inner), (width,), *norm]


def bert_layer(
    x: Tensor,
    mask: Tensor,
    parameters: Sequence[Tensor],
    heads: int,
    epsilon: float,
    *,
    norm_first: bool,
) -> Tensor:
    """In the dtype of x, without dropout. The mask is added to the scores."""
    qkv, merge, middle_norm, expand, shrink, outer_norm = zip(
        parameters[::2], parameters[1::2], strict=True
    )

    def normed(x: Tensor, affine: tuple[Tensor, Tensor]) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], *affine, epsilon)

    def attention(x: Tensor) -> Tensor:
        q, k, v = functional.linear(x, *qkv).view(*x.shape[:2], 3, heads, -1).permute(2, 0, 3, 1, 4)
        probabilities = (q @ k.mT / q.shape[-1] ** 0.5 + mask).softmax(-1)
        return functional.linear((probabilities @ v).transpose(1, 2).flatten(2), *merge)

    def mlp(x: Tensor) -> Tensor:
        inner = functional.gelu(functional.linear(x, *expand), approximate="tanh")
        return functional.linear(inner, *shrink)

    if norm_first:
        x = x + attention(normed(x, outer_norm))
        return x + mlp(normed(x, middle_norm))
    x = normed(x + attention(x), middle_norm)
    return normed(x + mlp(x), outer_norm)
