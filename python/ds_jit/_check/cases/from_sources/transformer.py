"""The cases of transformer and stochastic_transformer: one layer, forward and backward."""

import torch

from ds_jit._check.case import Case, Op, Random, random_case
from ds_jit._check.comparison import assert_near
from ds_jit._check.formulas.from_sources import bert_layer, bert_shapes

_LAYER = 2**31 - 1  # The op keeps its layers by number, and DeepSpeed counts from 0.
_BATCH, _TOKENS, _WIDTH, _HEADS, _INNER, _EPSILON = 2, 32, 128, 2, 256, 1e-12
# A gradient passes through some twenty steps. Each rounds to ten bits, even a product in float32.
_ROUNDINGS = 32


def _layer(op: Op, random: Random, *, stochastic: bool) -> None:
    x, grad_y = random(2, _BATCH, _TOKENS, _WIDTH)
    mask = random(_BATCH, 1, 1, _TOKENS)
    parameters = [
        random(*shape) / (shape[-1] ** 0.5 if len(shape) == 2 else 1)
        for shape in bert_shapes(_WIDTH, _INNER)
    ]
    exact = [each.double().requires_grad_() for each in (x, *parameters)]
    expected = bert_layer(exact[0], mask.double(), exact[1:], _HEADS, _EPSILON, norm_first=True)
    expected_grads = torch.autograd.grad(expected, exact, grad_y.double())

    sizes, dropouts, seed = (_BATCH, _WIDTH, _HEADS, _INNER), (0.0, 0.0), 1
    norm_first, tunes_products, recomputed = True, False, (False, False, False)
    modes = (norm_first, tunes_products, *recomputed, stochastic)
    suffix = "fp16" if x.dtype == torch.float16 else "fp32"
    create, forward, backward = (
        getattr(op, f"{name}_{suffix}")
        for name in ("create_transformer_layer", "forward", "backward")
    )
    create(_LAYER, *sizes, *dropouts, _EPSILON, seed, *modes)
    training = True
    saved = forward(_LAYER, x, mask, *parameters, training, norm_first, *recomputed)
    assert_near(saved[0].detach().half(), expected.detach(), _ROUNDINGS)
    grads = backward(_LAYER, grad_y, *saved, x, mask, *parameters)
    for grad, expected_grad in zip(grads, expected_grads, strict=True):
        assert_near(grad.detach().half(), expected_grad, _ROUNDINGS)


def cases(device: str) -> list[Case]:
    return [
        random_case(_layer, device, t, stochastic=False) for t in (torch.float16, torch.float32)
    ]


def stochastic_cases(device: str) -> list[Case]:
    return [random_case(_layer, device, torch.float16, stochastic=True)]
