"""Shortens the usual step of DeepSpeed's FusedAdam, FusedLion and FusedLamb.

With many tensors, their loops in Python take longer than the kernels. A plain `step()` on existing
state does the same work here, with fewer calls into torch. Any other is left to DeepSpeed.
"""

import hashlib
import inspect
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import torch

from ds_jit._hook import patching

_CHUNK = 65536  # Only DeepSpeed's own build of an op looks at it.
_DTYPES = (torch.float16, torch.bfloat16, torch.float32)


class _Group(NamedTuple):
    """The parameters of a group that have gradients."""

    settings: dict[str, Any]
    states: list[dict[str, Any]]
    tensors: list[list[torch.Tensor]]  # The gradients, the weights, and each moment.


def _step_adam(optimizer: Any, groups: list[_Group]) -> None:
    for settings, states, tensors in groups:
        states[-1]["step"] += 1  # DeepSpeed counts in the last parameter's state alone.
        optimizer.multi_tensor_adam(
            _CHUNK,
            optimizer._dummy_overflow_buf,
            tensors,
            settings["lr"],
            *settings["betas"],
            settings["eps"],
            states[-1]["step"],
            optimizer.adam_w_mode,
            1 if settings["bias_correction"] else 0,
            settings["weight_decay"],
        )


def _step_lion(optimizer: Any, groups: list[_Group]) -> None:
    for settings, states, tensors in groups:
        states[-1]["step"] += 1
        optimizer.multi_tensor_lion(
            _CHUNK,
            optimizer._dummy_overflow_buf,
            tensors,
            settings["lr"],
            *settings["betas"],
            states[-1]["step"],
            settings["weight_decay"],
        )


def _step_lamb(optimizer: Any, groups: list[_Group]) -> None:
    op = optimizer.fused_lamb_cuda
    optimizer.lamb_coeffs.clear()
    for settings, states, tensors in groups:
        for state in states:
            state["step"] += 1
        before_step = [settings["lr"], *settings["betas"], settings["max_coeff"]]
        before_step += [settings["min_coeff"], settings["eps"], 1.0]
        after_step = optimizer.eps_mode, bool(settings["bias_correction"]), settings["weight_decay"]
        steps = [state["step"] for state in states]
        if steps.count(steps[0]) == len(steps):
            ratios = op._lamb_of_lists(*tensors, *before_step, steps[0], *after_step)
            if ratios is not None:
                optimizer.lamb_coeffs += ratios.split(1)
                continue
        for step, grad, weight, *moments in zip(steps, *tensors, strict=True):
            ratio = op.lamb(weight, None, *moments, grad, *before_step, step, *after_step)
            optimizer.lamb_coeffs.append(ratio)


class _Rule(NamedTuple):
    digest: str  # Of the source of the `step` that this imitates. Any other is left as it is.
    moments: tuple[str, ...]
    step: Callable[[Any, list[_Group]], None]
    takes: Callable[[Any, dict[str, Any]], bool]  # Whether it takes this optimizer's group.


def _counts_steps(_: object, group: dict[str, Any]) -> bool:
    return "step" in group


def _is_plain_lamb(optimizer: Any, group: dict[str, Any]) -> bool:
    return hasattr(optimizer.fused_lamb_cuda, "_lamb_of_lists") and group["max_grad_norm"] <= 0


_RULES = {
    "FusedAdam": _Rule("7bc5f31f8e5049e7", ("exp_avg", "exp_avg_sq"), _step_adam, _counts_steps),
    "FusedLion": _Rule("0a0802bc2a8ba252", ("exp_avg",), _step_lion, _counts_steps),
    "FusedLamb": _Rule("e5bca503014ba11c", ("exp_avg", "exp_avg_sq"), _step_lamb, _is_plain_lamb),
}


def shorten(module: ModuleType) -> None:
    for name in _RULES.keys() & vars(module).keys():
        kind, rule = getattr(module, name), _RULES[name]
        # Once torch has wrapped it, a wrapper outside that would pass over the step's hooks.
        is_wrapped = hasattr(kind.step, "__wrapped__")
        digest = hashlib.sha256(inspect.getsource(kind.step).encode()).hexdigest()
        if digest.startswith(rule.digest) and not is_wrapped:
            patching.intercept(kind, "step", _chooser(rule))


def _chooser(rule: _Rule) -> Callable[..., patching.Substitute]:
    def choose(optimizer: Any, /, *args: object, **kwargs: object) -> patching.Substitute:
        if args or kwargs:
            return None
        groups = []
        for settings in optimizer.param_groups:
            if not settings["params"]:
                continue
            group = _read(optimizer, settings, rule) if rule.takes(optimizer, settings) else None
            if group is None:
                return None
            if group.states:
                groups.append(group)
        return partial(rule.step, optimizer, groups)

    return choose


def _read(optimizer: Any, settings: dict[str, Any], rule: _Rule) -> _Group | None:
    """None unless the parameters have one dtype, dense gradients and their state."""
    params, grads, states = [], [], []
    state_of = optimizer.state.get
    dtype = settings["params"][0].dtype
    for parameter in settings["params"]:
        if (grad := parameter.grad) is None:
            continue
        if not (state := state_of(parameter)) or grad.is_sparse or parameter.dtype is not dtype:
            return None
        params.append(parameter.data)  # As in DeepSpeed, autograd does not see it change.
        grads.append(grad)
        states.append(state)
    moments = ([state[name] for state in states] for name in rule.moments)
    return _Group(settings, states, [grads, params, *moments]) if dtype in _DTYPES else None
