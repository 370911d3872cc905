"""One step of each optimizer, in float64.

Each function takes the gradient, the weights and the moments, and leaves them as they are. It
returns the new weights and moments.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

Betas = tuple[float, float]


def adam(
    tensors: Sequence[Tensor],
    step: float,
    lr: float,
    betas: Betas,
    eps: float,
    weight_decay: float,
    *,
    decoupled: bool = True,
    bias_correction: bool = True,
) -> list[Tensor]:
    """With a third moment, which is the largest that the second has been, this is AMSGrad."""
    g, p, m, v, *largest = (tensor.double() for tensor in tensors)
    if weight_decay and decoupled:
        p = p * (1 - lr * weight_decay)
    elif weight_decay:
        g = g + weight_decay * p
    moments = [_average(m, g, betas[0]), _average(v, g * g, betas[1])]
    moments += [torch.maximum(each, moments[1]) for each in largest]
    first, second = _corrections(betas, step, bias_correction)
    return [p - lr * (moments[0] / first) / ((moments[-1] / second).sqrt() + eps), *moments]


def lion(tensors: Sequence[Tensor], lr: float, betas: Betas, weight_decay: float) -> list[Tensor]:
    g, p, m = (tensor.double() for tensor in tensors)
    direction = _average(m, g, betas[0]).sign()
    return [p * (1 - lr * weight_decay) - lr * direction, _average(m, g, betas[1])]


def adagrad(tensors: Sequence[Tensor], lr: float, eps: float, weight_decay: float) -> list[Tensor]:
    g, p, total = (tensor.double() for tensor in tensors)
    g = g + weight_decay * p
    total = total + g * g
    return [p - lr * g / (total.sqrt() + eps), total]


def lamb(
    tensors: Sequence[Tensor],
    step: float,
    lr: float,
    betas: Betas,
    eps: float,
    weight_decay: float,
    *,
    stored: Sequence[Tensor] | None = None,
    bias_correction: bool = True,
    eps_inside_sqrt: bool = False,
    min_coeff: float = 0.01,
    max_coeff: float = 10,
) -> tuple[list[Tensor], float]:
    """This also returns the trust ratio.

    The kernel steps by its new moments after rounding them, so `stored` takes those from it.
    """
    g, p, m, v = (tensor.double() for tensor in tensors)
    moments = [_average(m, g, betas[0]), _average(v, g * g, betas[1])]
    m, v = (moment.double() for moment in stored or moments)
    update = m / ((v + eps).sqrt() if eps_inside_sqrt else v.sqrt() + eps) + weight_decay * p
    norms = torch.linalg.vector_norm(p), torch.linalg.vector_norm(update)
    trust = 1 if 0 in norms else float((norms[0] / norms[1]).clamp(min_coeff, max_coeff))
    first, second = _corrections(betas, step, bias_correction)
    return [p - lr * second**0.5 / first * trust * update, *moments], trust


def _average(old: Tensor, new: Tensor, beta: float) -> Tensor:
    return beta * old + (1 - beta) * new


def _corrections(betas: Betas, step: float, enabled: bool) -> tuple[float, float]:
    return (1 - betas[0] ** step, 1 - betas[1] ** step) if enabled else (1, 1)
