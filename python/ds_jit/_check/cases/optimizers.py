"""The cases of the optimizer ops."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from ds_jit._check.case import FLOAT_TYPES, HALF_TYPES, Case, Cases, Op, case_of
from ds_jit._check.comparison import assert_equal, assert_updated, assert_within
from ds_jit._check.formulas import optimizers as formulas

_SIZE = 70_001  # This is several tiles, and a ragged end.
_ID = -1  # DeepSpeed numbers its own optimizers from zero.

# One step with these settings changes every tensor by far more than bfloat16's rounding.
_STEP, _LR, _BETAS, _EPS, _DECAY = 3, 0.1, (0.8, 0.7), 1e-8, 0.1
_MIN_TRUST, _MAX_TRUST = 0.01, 10

_MOMENTS = {
    "adam": ["exp_avg", "exp_avg_sq"],
    "amsgrad": ["exp_avg", "exp_avg_sq", "max_exp_avg_sq"],
    "lion": ["exp_avg"],
    "adagrad": ["sum"],
    "lamb": ["exp_avg", "exp_avg_sq"],
}

_SAME_TYPES = [(dtype, dtype) for dtype in FLOAT_TYPES]
_ALL_TYPES = [*_SAME_TYPES, (torch.float16, torch.float32), (torch.bfloat16, torch.float32)]

# It takes the op, and then the gradient, the weights and the moments.
Step = Callable[[Op, list[Tensor]], None]


def _random_tensors(rule: str, device: str, narrow: torch.dtype, wide: torch.dtype) -> list[Tensor]:
    """They are all positive, so that no sum that decides a sign is near zero."""
    types = [narrow, wide if rule == "lamb" else narrow, *[wide] * len(_MOMENTS[rule])]
    return [(torch.rand(_SIZE, device=device) + 0.1).to(dtype) for dtype in types]


def _expected(rule: str, before: Sequence[Tensor], after: Sequence[Tensor]) -> list[Tensor]:
    if rule == "lion":
        return formulas.lion(before, _LR, _BETAS, _DECAY)
    if rule == "adagrad":
        return formulas.adagrad(before, _LR, _EPS, _DECAY)
    if rule == "lamb":
        return formulas.lamb(before, _STEP, _LR, _BETAS, _EPS, _DECAY, stored=after[2:])[0]
    return formulas.adam(before, _STEP, _LR, _BETAS, _EPS, _DECAY)


def _assert_rounded(actual: Tensor, exact: Tensor, spacings: float) -> None:
    assert_within(actual, exact, rtol=torch.finfo(actual.dtype).eps * spacings + 1e-6, atol=1e-6)


def _assert_stepped(
    after: list[Tensor], before: list[Tensor], expected: list[Tensor], spacings: float = 0.5
) -> None:
    for actual, old, exact in zip(after[1:], before[1:], expected, strict=True):
        assert_updated(actual, old, exact, partial(_assert_rounded, spacings=spacings))


def _one_step(
    op: Op, step: Step, device: str, rule: str, types: tuple[torch.dtype, torch.dtype]
) -> None:
    before = _random_tensors(rule, device, *types)
    after = [tensor.clone() for tensor in before]
    step(op, after)
    _assert_stepped(after, before, _expected(rule, before, after))


def _fused_adam(op: Op, tensors: list[Tensor]) -> None:
    lists = [[tensor] for tensor in tensors]
    op.multi_tensor_adam(0, None, lists, _LR, *_BETAS, _EPS, _STEP, 1, True, _DECAY)


def _fused_lion(op: Op, tensors: list[Tensor]) -> None:
    op.multi_tensor_lion(0, None, [[tensor] for tensor in tensors], _LR, *_BETAS, _STEP, _DECAY)


def _fused_lamb(op: Op, tensors: list[Tensor]) -> None:
    g, p, m, v = tensors
    op.lamb(p, None, m, v, g, _LR, *_BETAS, _MAX_TRUST, _MIN_TRUST, _EPS, 1, _STEP, 1, True, _DECAY)


def _cpu_adam(op: Op, tensors: list[Tensor], *more: object, function: str = "adam_update") -> None:
    g, p, m, v = tensors
    op.create_adam(_ID, _LR, *_BETAS, _EPS, _DECAY, True)
    getattr(op, function)(_ID, _STEP, _LR, *_BETAS, _EPS, _DECAY, True, p, g, m, v, *more)


def _cpu_lion(op: Op, tensors: list[Tensor]) -> None:
    g, p, m = tensors
    op.create_lion(_ID, _LR, *_BETAS, _DECAY)
    op.lion_update(_ID, _STEP, _LR, *_BETAS, _DECAY, p, g, m)


def _cpu_adagrad(op: Op, tensors: list[Tensor]) -> None:
    g, p, total = tensors
    op.create_adagrad(_ID, _LR, _EPS, _DECAY)
    op.adagrad_update(_ID, _STEP, _LR, _EPS, _DECAY, p, g, total)


def _optim(op: Op, tensors: list[Tensor], rule: str, stochastic: bool = False) -> None:
    """These are the calls that ds_jit.optim makes."""
    g, p, *moments = tensors
    p.grad, count = g, torch.tensor(_STEP - 1, dtype=torch.float32, device=p.device)
    group = op._group(
        *(rule, [p], _LR, None, _BETAS, _EPS, _DECAY),
        decoupled=rule != "adagrad",
        min_coeff=_MIN_TRUST,
        max_coeff=_MAX_TRUST,
        stochastic_rounding=stochastic,
    )
    state = {"step": count, **dict(zip(_MOMENTS[rule], moments, strict=True))}
    op._step([group], {p: state}, None, None, b"")
    if count.item() != _STEP:
        raise AssertionError("the step was not counted")


def _stochastic_step(op: Op, device: str, rule: str) -> None:
    before = _random_tensors(rule, device, torch.bfloat16, torch.bfloat16)
    after = [tensor.clone() for tensor in before]
    _optim(op, after, rule, stochastic=True)
    expected = _expected(rule, before, after)
    _assert_stepped(after, before, expected, spacings=1)
    # The farther neighbour has a chance of a quarter, on average.
    if not 0.2 < (after[1] != expected[0].bfloat16()).float().mean() < 0.3:
        raise AssertionError("the weights were not rounded stochastically")


def _step_and_copy(op: Op, device: str) -> None:
    before = _random_tensors("adam", device, torch.float32, torch.float32)
    after = [tensor.clone() for tensor in before]
    copy = torch.full_like(before[1], torch.nan, dtype=torch.bfloat16)
    _cpu_adam(op, after, 1.0, copy)
    _assert_stepped(after, before, _expected("adam", before, after))
    assert_equal(copy, after[1].bfloat16())


def _rollback(op: Op, device: str) -> None:
    original = _random_tensors("adam", device, torch.float32, torch.float32)
    stepped = [original[0], *(each.float() for each in _expected("adam", original, original))]
    restored = [tensor.clone() for tensor in stepped]
    _cpu_adam(op, restored, function="adam_rollback")
    _assert_stepped(restored, stepped, original[1:])


def _reflow(op: Op, device: str, rule: str, types: tuple[torch.dtype, torch.dtype]) -> None:
    half, moment = types
    before = _random_tensors(rule, device, half, moment)
    before[1] = before[1].float()
    g, p, *moments = after = [tensor.clone() for tensor in before]
    preview = torch.full_like(g, torch.nan)
    settings = (_EPS, _DECAY, True) if rule == "adam" else (_DECAY,)
    arguments = (_ID, _STEP, _LR, *_BETAS, *settings, p, g, *moments)
    getattr(op, f"reflow_create_{rule}")(_ID)
    getattr(op, f"reflow_{rule}_update_params_halfgrad")(*arguments, preview, 1.0)
    getattr(op, f"reflow_{rule}_update_state_halfgrad")(*arguments, 1.0)
    _assert_stepped(after, before, _expected(rule, before, after))
    assert_equal(preview, p.to(half))


def _accumulate(op: Op, device: str, dtype: torch.dtype) -> None:
    total, term = torch.randn(2, _SIZE, device=device).to(dtype)
    expected = (total.float() + term.float()).to(dtype)
    op.reflow_bf16_accumulate(total, term)
    assert_equal(total, expected)


def _steps(step: Step, rule: str, device: str) -> list[Case]:
    """On a GPU, only Lamb mixes dtypes."""
    all_types = _ALL_TYPES if device == "cpu" or rule == "lamb" else _SAME_TYPES
    return [case_of(_one_step, step, device, rule=rule, types=types) for types in all_types]


def _cpu_adam_cases(device: str) -> list[Case]:
    others = [case_of(_step_and_copy, device), case_of(_rollback, device)]
    return _steps(_cpu_adam, "adam", device) + others


def _optim_cases(device: str) -> list[Case]:
    return [
        case_of(_one_step, partial(_optim, rule=rule), device, rule=rule, types=types)
        for rule in _MOMENTS
        for types in _SAME_TYPES
    ] + [case_of(_stochastic_step, device, rule=rule) for rule in _MOMENTS]


def _reflow_cases(rule: str, device: str) -> list[Case]:
    pairs = [(half, moment) for half in HALF_TYPES for moment in (half, torch.float32)]
    cases = [case_of(_reflow, device, rule=rule, types=types) for types in pairs]
    if rule == "adam":
        cases += [case_of(_accumulate, device, dtype=half) for half in HALF_TYPES]
    return cases


CASES: dict[str, Cases] = {
    "cpu_adagrad": partial(_steps, _cpu_adagrad, "adagrad"),
    "cpu_adam": _cpu_adam_cases,
    "cpu_lion": partial(_steps, _cpu_lion, "lion"),
    "fused_adam": partial(_steps, _fused_adam, "adam"),
    "fused_lamb": partial(_steps, _fused_lamb, "lamb"),
    "fused_lion": partial(_steps, _fused_lion, "lion"),
    "optim": _optim_cases,
    "reflow_cpu_adam": partial(_reflow_cases, "adam"),
    "reflow_cpu_lion": partial(_reflow_cases, "lion"),
}
