"""Checks the optimizers' kernels."""

from typing import Any

import torch

import ds_jit

_SIZE = 70_001  # Several tiles, and a ragged end.
_STEP, _LR, _BETA1, _BETA2, _EPS, _DECAY = 3, 0.01, 0.9, 0.999, 1e-8, 0.1
_ID = -1

Tensors = list[torch.Tensor]

_MOMENTS = {
    "adam": ["exp_avg", "exp_avg_sq"],
    "amsgrad": ["exp_avg", "exp_avg_sq", "max_exp_avg_sq"],
    "lion": ["exp_avg"],
    "adagrad": ["sum"],
    "lamb": ["exp_avg", "exp_avg_sq"],
}


def _formula(rule: str, g: torch.Tensor, p: torch.Tensor, *moments: torch.Tensor) -> Tensors:
    """The new weights and moments."""
    if rule == "lion":
        direction = torch.lerp(g, moments[0], _BETA1).sign()
        return [p - _LR * (direction + _DECAY * p), torch.lerp(g, moments[0], _BETA2)]
    if rule == "adagrad":
        g = g + _DECAY * p
        total = moments[0] + g * g
        return [p - _LR * g / (total.sqrt() + _EPS), total]

    new = [torch.lerp(g, moments[0], _BETA1), torch.lerp(g * g, moments[1], _BETA2)]
    new += [torch.maximum(largest, new[1]) for largest in moments[2:]]
    first, root = 1 - _BETA1**_STEP, (1 - _BETA2**_STEP) ** 0.5
    if rule == "lamb":
        update = new[0] / (new[1].sqrt() + _EPS) + _DECAY * p
        trust = (p.square().sum() / update.square().sum()).sqrt().clamp(0.01, 10)
        return [p - _LR * root / first * trust * update, *new]
    return [p - _LR * (new[0] / first / (new[-1].sqrt() / root + _EPS) + _DECAY * p), *new]


def _through_op(op: Any, rule: str, g: torch.Tensor, p: torch.Tensor, *rest: torch.Tensor) -> None:
    adam, lion = (_LR, _BETA1, _BETA2, _EPS, _DECAY), (_LR, _BETA1, _BETA2, _DECAY)
    lists = [[tensor] for tensor in (g, p, *rest)]
    if op.__name__ == "fused_adam":
        op.multi_tensor_adam(0, None, lists, *adam[:4], _STEP, 1, True, _DECAY)
    elif op.__name__ == "fused_lion":
        op.multi_tensor_lion(0, None, lists, *lion[:3], _STEP, _DECAY)
    elif rule == "lamb":
        op.lamb(p, None, *rest, g, *adam[:3], 10, 0.01, _EPS, 1, _STEP, 1, True, _DECAY)
    elif rule == "lion":
        op.create_lion(_ID, *lion)
        op.lion_update(_ID, _STEP, *lion, p, g, *rest)
    elif rule == "adagrad":
        op.create_adagrad(_ID, _LR, _EPS, _DECAY)
        op.adagrad_update(_ID, _STEP, _LR, _EPS, _DECAY, p, g, *rest)
    else:
        op.create_adam(_ID, *adam, True)
        if rule == "adam":
            op.adam_update(_ID, _STEP, *adam, True, p, g, *rest[:2], 1.0, *rest[2:])
        else:
            op.adam_rollback(_ID, _STEP, *adam, True, p, g, *rest)


def _through_optim(rule: str, g: torch.Tensor, p: torch.Tensor, *moments: torch.Tensor) -> None:
    from ds_jit import optim

    kinds: dict[str, Any] = {"lion": optim.Lion, "adagrad": optim.Adagrad, "lamb": optim.Lamb}
    optimizer = kinds.get(rule, optim.AdamW)([p], lr=_LR, weight_decay=_DECAY)
    settings = {"betas": (_BETA1, _BETA2), "eps": _EPS, "amsgrad": rule == "amsgrad"}
    optimizer.param_groups[0] |= settings
    optimizer.state[p] = {"step": _STEP - 1, **dict(zip(_MOMENTS[rule], moments, strict=True))}
    p.grad = g
    optimizer.step()
    if optimizer.state[p]["step"] != _STEP:
        raise AssertionError("the step was not counted")


def check(op: str, device: str, function: str, names: list[str]) -> None:
    rule = {"undo_adam": "adam", "count_step": "adam"}.get(function, function)
    types = [getattr(torch, name) for name in names]
    # As runtime/ops/optimizers.h says: the gradients' type comes first, and the moments' second.
    narrow, wide, *copy = (types * 2)[: max(len(types), 2)]
    # All positive, so that no sum that decides a sign is near zero.
    g, p, *moments = torch.rand(2 + len(_MOMENTS[rule]), _SIZE, device=device) + 0.1
    tensors = [g.to(narrow), p.to(wide if rule == "lamb" else narrow)]
    tensors += [moment.to(wide) for moment in moments]
    before = [tensor.double() for tensor in tensors]
    expected = _formula(rule, *before)
    if function == "undo_adam":
        tensors[1:], expected, rule = [each.float() for each in expected], before[1:], function
    tensors += [torch.empty_like(p, dtype=dtype) for dtype in copy]

    if op == "optim":
        _through_optim(rule, *tensors)
    else:
        _through_op(ds_jit.load(op), rule, *tensors)
    for actual, wanted in zip(tensors[1:], [*expected, expected[0]], strict=False):
        # Lamb's update is that of the rounded moments.
        tolerance = torch.finfo(actual.dtype).eps * (0.6 if rule == "lamb" else 0.5) + 1e-6
        torch.testing.assert_close(actual.double(), wanted, rtol=tolerance, atol=1e-6)
