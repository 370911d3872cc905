"""What the inference kernels compute, in float64."""

import torch
from torch import Tensor


def norm(x: Tensor, gamma: Tensor, beta: Tensor | None, epsilon: float) -> Tensor:
    """Without beta, an RMS norm."""
    x = x.double() if beta is None else x.double() - x.double().mean(-1, keepdim=True)
    scaled = x * (x.square().mean(-1, keepdim=True) + epsilon).rsqrt() * gamma
    return scaled if beta is None else scaled + beta


def activate(x: Tensor, kind: int) -> Tensor:
    """`kind` is DeepSpeed's ActivationFuncType. A gate is the second half of the channels."""
    x, functional = x.double(), torch.nn.functional
    if kind < 3:
        return [x, functional.gelu(x, approximate="tanh"), x.relu()][kind]
    values, gates = x.tensor_split(2, -1)
    return values * (functional.gelu(gates) if kind == 3 else functional.silu(gates))


def rotate(x: Tensor, size: int, in_halves: bool, theta: float, first: int = 0) -> Tensor:
    """On [..., tokens, head size]."""
    x = x.to(torch.float64, copy=True)
    pairs = torch.arange(size // 2, device=x.device)
    positions = torch.arange(first, first + x.shape[-2], device=x.device)
    angles = positions[:, None] * theta ** (-2 * pairs.double() / size)
    one, other = (pairs, pairs + size // 2) if in_halves else (2 * pairs, 2 * pairs + 1)
    rotated = torch.complex(x[..., one], x[..., other]) * torch.exp(1j * angles)
    x[..., one], x[..., other] = rotated.real, rotated.imag
    return x


def softmax(scores: Tensor, causal: bool = False, window: int | None = None) -> Tensor:
    """On [..., queries, keys]. A lone query is the last token."""
    queries, keys = (torch.arange(count, device=scores.device) for count in scores.shape[-2:])
    age = (keys[-1:] if len(queries) == 1 else queries)[:, None] - keys
    hidden = (age < 0) & causal | (age >= (window or torch.inf))
    return scores.double().masked_fill(hidden, -torch.inf).softmax(-1).nan_to_num()
