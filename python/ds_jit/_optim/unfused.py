"""Steps the parameters that no kernel takes, with torch's operations and the same state."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.optim.adagrad import adagrad
from torch.optim.adam import adam
from torch.optim.adamw import adamw

from ds_jit._optim import rounding, shards

Settings = dict[str, Any]  # A parameter group, and what the class tells the kernel about it.

_MOMENTS = {
    "adam": ("exp_avg", "exp_avg_sq"),
    "amsgrad": ("exp_avg", "exp_avg_sq", "max_exp_avg_sq"),
    "adagrad": ("sum",),
    "lion": ("exp_avg",),
    "lamb": ("exp_avg", "exp_avg_sq"),
}

# Older releases of torch look for complex tensors themselves.
_ASKS_ABOUT_COMPLEX = "has_complex" in inspect.signature(adagrad).parameters


@dataclass
class _Row:
    parameter: torch.Tensor
    gradient: torch.Tensor
    moments: list[torch.Tensor]
    count: torch.Tensor


def check(name: str, parameter: torch.Tensor, state: dict[str, Any], settings: Settings) -> None:
    """Raises what torch would raise only halfway through a step."""
    gradient, rule = parameter.grad, settings["optimizer"]
    assert gradient is not None
    if not (parameter.is_floating_point() or parameter.is_complex()) or parameter.itemsize < 2:
        raise TypeError(f"{name} is {parameter.dtype}; use a floating type of 16 bits or more")
    if settings.get("stochastic_rounding") and parameter.dtype in (torch.float16, torch.complex32):
        raise TypeError(
            f"{name} is {parameter.dtype}, and stochastic_rounding is for bfloat16; convert it, or "
            "put it in a group with stochastic_rounding=False"
        )
    if parameter.layout != torch.strided or parameter.is_conj() or _repeats_elements(parameter):
        raise ValueError(f"{name} is sparse, conjugated or expanded; make it a dense copy")
    if gradient.is_sparse and rule in ("adam", "amsgrad"):
        raise ValueError(f"the grad of {name} is sparse; give it to Adagrad or torch's SparseAdam")
    if gradient.is_sparse and rule == "adagrad" and settings["weight_decay"] != 0:
        raise ValueError(f"the grad of {name} is sparse; put it in a group with weight_decay=0")
    moments = {key: state[key] for key in _MOMENTS[rule] if key in state}
    for key, tensor in ({"grad": gradient} | moments).items():
        if _outline(tensor) != _outline(parameter):
            raise ValueError(
                f"the {key} of {name} differs from it in shape, in device or in being a DTensor; "
                + ("zero the grad" if key == "grad" else "load the right checkpoint")
            )
    is_captured = parameter.is_cuda and torch.cuda.is_current_stream_capturing()
    if is_captured and not _counts_on_device(parameter, settings):
        raise ValueError(
            f"no kernel takes {name}, so only Adam or AdamW with capturable=True can capture its "
            "step; use those, or step it outside the graph"
        )


def step(
    states: list[tuple[int, torch.Tensor, dict[str, Any]]],
    settings: Settings,
    loss_scale: torch.Tensor | None,
) -> None:
    """For parameters of one group that have passed `check`, each with its number and its state."""
    batches: dict[object, list[_Row]] = {}
    with torch.set_grad_enabled(bool(settings.get("differentiable"))):
        for number, parameter, state in states:
            row = _row_of(parameter, state, settings, loss_scale)
            if settings.get("stochastic_rounding") and parameter.dtype == torch.bfloat16:
                _step_stochastically(number, row, settings)
            else:  # torch's operations on lists do not mix DTensors with others.
                batches.setdefault((shards.is_dtensor(parameter), parameter.device), []).append(row)
        for batch in batches.values():
            _RULES[settings["optimizer"]](batch, settings)


def new_moment(parameter: torch.Tensor, settings: Settings) -> torch.Tensor:
    value = settings["initial_accumulator_value"] if settings["optimizer"] == "adagrad" else 0
    return torch.full_like(parameter, complex(value, value) if parameter.is_complex() else value)


def trust_ratio(squared_norms: torch.Tensor, settings: Settings) -> torch.Tensor:
    """Lamb's ratio. The last axis holds the weights' norm and the update's."""
    of_weights, of_update = squared_norms.sqrt().unbind(-1)
    ratio = (of_weights / of_update).clamp(settings["min_coeff"], settings["max_coeff"])
    return ratio.masked_fill((squared_norms == 0).any(-1), 1)


def _repeats_elements(tensor: torch.Tensor) -> bool:
    axes = zip(tensor.shape, tensor.stride(), strict=True)
    return tensor.numel() > 0 and any(size > 1 and stride == 0 for size, stride in axes)


def _outline(tensor: torch.Tensor) -> object:
    return tensor.shape, tensor.device, shards.is_dtensor(tensor)


def _counts_on_device(parameter: torch.Tensor, settings: Settings) -> bool:
    return parameter.is_cuda and bool(settings.get("capturable"))


def _row_of(
    parameter: torch.Tensor,
    state: dict[str, Any],
    settings: Settings,
    loss_scale: torch.Tensor | None,
) -> _Row:
    assert parameter.grad is not None
    if loss_scale is not None:
        parameter.grad = parameter.grad * (1 / float(loss_scale))
    device = parameter.device if _counts_on_device(parameter, settings) else "cpu"
    count_type = torch.promote_types(torch.get_default_dtype(), torch.float32)
    state["step"] = torch.as_tensor(state.get("step", 0), dtype=count_type, device=device)
    names = _MOMENTS[settings["optimizer"]]
    state.update({name: new_moment(parameter, settings) for name in names if name not in state})
    gradient = parameter.grad.to(parameter.dtype).resolve_conj()
    if gradient.layout != torch.strided and not (gradient.is_sparse and "sum" in names):
        gradient = gradient.to_dense()
    return _Row(parameter, gradient, [state[name] for name in names], state["step"])


def _step_stochastically(number: int, row: _Row, settings: Settings) -> None:
    """Steps float32 copies, of one parameter at a time to bound their memory."""
    places = [row.parameter, *row.moments]
    copies = [place.float() for place in places]
    wide = _Row(copies[0], row.gradient.float(), copies[1:], row.count)
    _RULES[settings["optimizer"]]([wide], settings)
    rounding.store(places, copies, number, row.count)


def _arguments_for_torch(rows: list[_Row], settings: Settings) -> dict[str, Any]:
    arguments = {name: settings[name] for name in ("lr", "weight_decay", "eps", "maximize")}
    numbers = (*arguments.values(), *settings.get("betas", ()))
    if torch.is_tensor(lr := settings["lr"]) and not lr.is_cpu:
        arguments["lr"] = lr.to(rows[0].parameter.device)
    if _ASKS_ABOUT_COMPLEX:
        arguments["has_complex"] = any(row.parameter.is_complex() for row in rows)
    # None lets torch choose. Its operations on lists take tensors as settings only in some cases.
    one_by_one = settings.get("foreach") is False or any(map(torch.is_tensor, numbers))
    one_by_one |= shards.is_dtensor(rows[0].parameter)  # They would not bump its version.
    return arguments | {
        "params": [row.parameter for row in rows],
        "grads": [row.gradient for row in rows],
        "state_steps": [row.count for row in rows],
        "foreach": False if one_by_one else None,
        "differentiable": bool(settings.get("differentiable")),
    }


def _adam(rows: list[_Row], settings: Settings) -> None:
    update: Callable[..., None] = adamw if settings["decoupled"] else adam
    update(
        exp_avgs=[row.moments[0] for row in rows],
        exp_avg_sqs=[row.moments[1] for row in rows],
        max_exp_avg_sqs=[largest for row in rows for largest in row.moments[2:]],
        capturable=_counts_on_device(rows[0].parameter, settings),
        amsgrad=settings["amsgrad"],
        beta1=settings["betas"][0],
        beta2=settings["betas"][1],
        **_arguments_for_torch(rows, settings),
    )


def _adagrad(rows: list[_Row], settings: Settings) -> None:
    copies = []

    def safe_for(tensor: torch.Tensor, gradient: torch.Tensor) -> torch.Tensor:
        # torch 2.16 writes out of bounds when it adds a sparse tensor to a view with an offset.
        # On a GPU, it refuses to add one to a tensor whose axes are permuted.
        if not gradient.is_sparse or (tensor.storage_offset() == 0 and tensor.is_contiguous()):
            return tensor
        copies.append((tensor, copy := tensor.clone(memory_format=torch.contiguous_format)))
        return copy

    arguments = _arguments_for_torch(rows, settings)
    arguments["params"] = [safe_for(row.parameter, row.gradient) for row in rows]
    adagrad(
        state_sums=[safe_for(row.moments[0], row.gradient) for row in rows],
        has_sparse_grad=any(row.gradient.is_sparse for row in rows),
        lr_decay=settings["lr_decay"],
        **arguments,
    )
    for tensor, copy in copies:
        tensor.copy_(copy)


def _lion(rows: list[_Row], settings: Settings) -> None:
    lr, (beta1, beta2) = float(settings["lr"]), map(float, settings["betas"])
    for row in rows:
        weights, gradient, (momentum,) = _real_tensors(row, settings)
        direction = _average(momentum, gradient, beta1).sign()
        weights.copy_(_wide(weights) * (1 - lr * settings["weight_decay"]) - lr * direction)
        momentum.copy_(_average(momentum, gradient, beta2))
        row.count += 1


def _lamb(rows: list[_Row], settings: Settings) -> None:
    eps, (beta1, beta2) = settings["eps"], map(float, settings["betas"])
    for row in rows:
        weights, gradient, (first, second) = _real_tensors(row, settings)
        first.copy_(_average(first, gradient, beta1))
        second.copy_(_average(second, gradient.square(), beta2))
        row.count += 1
        before, squares = _wide(weights), _wide(second)
        root = (squares + eps).sqrt() if settings["eps_inside_sqrt"] else squares.sqrt() + eps
        update = _wide(first) / root + settings["weight_decay"] * before
        norms = torch.stack([shards.whole(each.square().sum()) for each in (before, update)])
        size = float(settings["lr"])
        if settings["bias_correction"]:
            size *= (1 - beta2 ** float(row.count)) ** 0.5 / (1 - beta1 ** float(row.count))
        weights.copy_(before - update * (size * trust_ratio(norms, settings)))


def _real_tensors(
    row: _Row, settings: Settings
) -> tuple[torch.Tensor, torch.Tensor, list[torch.Tensor]]:
    """A complex number counts as two real ones, as it does in torch's optimizers."""
    tensors = (row.parameter, row.gradient, *row.moments)
    weights, gradient, *moments = (torch.view_as_real(t) if t.is_complex() else t for t in tensors)
    return weights, _wide(-gradient if settings["maximize"] else gradient), moments


def _wide(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def _average(old: torch.Tensor, new: torch.Tensor, beta: float) -> torch.Tensor:
    return beta * _wide(old) + (1 - beta) * new


_RULES = {"adam": _adam, "amsgrad": _adam, "adagrad": _adagrad, "lion": _lion, "lamb": _lamb}
