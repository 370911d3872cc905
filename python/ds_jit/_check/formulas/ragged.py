"""What the kernels for ragged batches compute, in float64."""

import torch
from torch import Tensor

GELU, RELU, SILU, IDENTITY = 0, 1, 2, 6  # DeepSpeed's ActivationType.


def attend(
    queries: Tensor, keys: Tensor, values: Tensor, scale: float, causal: bool, window: int = 0
) -> Tensor:
    """On [tokens, heads, head size]. The queries are those of the last tokens."""
    group = queries.shape[1] // keys.shape[1]
    keys, values = (each.double().repeat_interleave(group, 1) for each in (keys, values))
    scores = scale * torch.einsum("qhd,khd->hqk", queries.double(), keys)
    if causal:
        later = torch.ones_like(scores[0], dtype=torch.bool).triu(len(keys) - len(queries) + 1)
        scores.masked_fill_(later, -torch.inf)
    if window:
        early = torch.ones_like(scores[0], dtype=torch.bool).tril(len(keys) - len(queries) - window)
        scores.masked_fill_(early, -torch.inf)
    return torch.einsum("hqk,khd->qhd", scores.softmax(-1), values)


def activate(x: Tensor, kind: int) -> Tensor:
    functional = torch.nn.functional
    if kind == GELU:
        return functional.gelu(x, approximate="tanh")
    return {RELU: x.relu(), SILU: functional.silu(x), IDENTITY: x}[kind]


def pack_nibbles(integers: Tensor) -> Tensor:
    return integers[..., ::2] << 4 | integers[..., 1::2] & 15
