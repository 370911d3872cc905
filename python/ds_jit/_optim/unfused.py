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
class Row:
    number: int  # In the optimizer.
    parameter: torch.Tensor
    gradient: torch.Tensor
    moments: list[torch.Tensor]
    count: torch.Tensor


def step(rows: list[Row], settings: Settings, in_turn: bool) -> None:
    """For checked parameters of one group.

    `in_turn` finishes each before it reads the next, as torch's loop does, for shared memory.
    """
    update = _RULES[settings["optimizer"]]
    batches: dict[object, list[Row]] = {}
    with torch.set_grad_enabled(bool(settings.get("differentiable"))):
        for row in rows:
            row.gradient = _usable_gradient(row, settings)
            if settings.get("stochastic_rounding") and row.parameter.dtype == torch.bfloat16:
                _step_stochastically(row, settings)
            elif in_turn or not _suits_lists(row):
                update([row], settings | {"foreach": False})
            else:
                batches.setdefault((row.parameter.device, row.count.device), []).append(row)
        for batch in batches.values():
            update(batch, settings)


def moment_names(settings: Settings) -> tuple[str, ...]:
    return _MOMENTS[settings["optimizer"]]


def counts_on_device(parameter: torch.Tensor, settings: Settings) -> bool:
    return parameter.is_cuda and bool(settings.get("capturable"))


def new_moment(parameter: torch.Tensor, settings: Settings) -> torch.Tensor:
    value = settings["initial_accumulator_value"] if settings["optimizer"] == "adagrad" else 0
    return torch.full_like(parameter, complex(value, value) if parameter.is_complex() else value)


def trust_ratio(squared_norms: torch.Tensor, settings: Settings) -> torch.Tensor:
    """Lamb's ratio. The last axis holds the weights' norm and the update's."""
    of_weights, of_update = squared_norms.sqrt().unbind(-1)
    ratio = (of_weights / of_update).clamp(settings["min_coeff"], settings["max_coeff"])
    return ratio.masked_fill((squared_norms == 0).any(-1), 1)


def wide(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def _usable_gradient(row: Row, settings: Settings) -> torch.Tensor:
    gradient = row.gradient.to(row.parameter.dtype).resolve_conj()
    stays_sparse = gradient.is_sparse and settings["optimizer"] == "adagrad"
    return gradient if gradient.layout == torch.strided or stays_sparse else gradient.to_dense()


def _suits_lists(row: Row) -> bool:
    """torch's operations on lists would not bump a DTensor's version, and refuse other counts."""
    is_usual = row.count.dtype in (torch.float32, torch.get_default_dtype()) and not row.count.dim()
    return is_usual and not shards.is_dtensor(row.parameter)


def _step_stochastically(row: Row, settings: Settings) -> None:
    """Steps float32 copies, of one parameter at a time to bound their memory."""
    places = [row.parameter, *row.moments]
    copies = [place.float() for place in places]
    count = row.count.float().clamp(max=rounding.LAST_COUNT)
    widened = Row(row.number, copies[0], row.gradient.float(), copies[1:], count)
    _RULES[settings["optimizer"]]([widened], settings | {"foreach": False})
    rounding.advance(row.count)
    rounding.store(places, copies, row.number, row.count)


def _arguments_for_torch(rows: list[Row], settings: Settings) -> dict[str, Any]:
    arguments = {name: settings[name] for name in ("lr", "weight_decay", "eps", "maximize")}
    numbers = (*arguments.values(), *settings.get("betas", ()))
    if torch.is_tensor(lr := settings["lr"]) and not lr.is_cpu:
        arguments["lr"] = lr.to(rows[0].parameter.device)
    if _ASKS_ABOUT_COMPLEX:
        arguments["has_complex"] = any(row.parameter.is_complex() for row in rows)
    # None lets torch choose. Its operations on lists take tensors as settings only in some cases.
    one_by_one = settings.get("foreach") is False or any(map(torch.is_tensor, numbers))
    return arguments | {
        "params": [row.parameter for row in rows],
        "grads": [row.gradient for row in rows],
        "state_steps": [row.count for row in rows],
        "foreach": False if one_by_one else None,
        "differentiable": bool(settings.get("differentiable")),
    }


def _adam(rows: list[Row], settings: Settings) -> None:
    update: Callable[..., None] = adamw if settings["decoupled"] else adam
    update(
        exp_avgs=[row.moments[0] for row in rows],
        exp_avg_sqs=[row.moments[1] for row in rows],
        max_exp_avg_sqs=[largest for row in rows for largest in row.moments[2:]],
        capturable=counts_on_device(rows[0].parameter, settings) and rows[0].count.is_cuda,
        amsgrad=settings["amsgrad"],
        beta1=settings["betas"][0],
        beta2=settings["betas"][1],
        **_arguments_for_torch(rows, settings),
    )


def _adagrad(rows: list[Row], settings: Settings) -> None:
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


def _lion(rows: list[Row], settings: Settings) -> None:
    lr, (beta1, beta2) = float(settings["lr"]), map(float, settings["betas"])
    for row in rows:
        weights, gradient, (momentum,) = _real_tensors(row, settings)
        direction = _average(momentum, gradient, beta1).sign()
        weights.copy_(wide(weights) * (1 - lr * settings["weight_decay"]) - lr * direction)
        momentum.copy_(_average(momentum, gradient, beta2))
        row.count += 1


def _lamb(rows: list[Row], settings: Settings) -> None:
    eps, (beta1, beta2) = settings["eps"], map(float, settings["betas"])
    for row in rows:
        weights, gradient, (first, second) = _real_tensors(row, settings)
        first.copy_(_average(first, gradient, beta1))
        second.copy_(_average(second, gradient.square(), beta2))
        row.count += 1
        before, squares = wide(weights), wide(second)
        root = (squares + eps).sqrt() if settings["eps_inside_sqrt"] else squares.sqrt() + eps
        update = wide(first) / root + settings["weight_decay"] * before
        norms = torch.stack([shards.whole(each.square().sum()) for each in (before, update)])
        size = float(settings["lr"])
        if settings["bias_correction"]:
            size *= (1 - beta2 ** float(row.count)) ** 0.5 / (1 - beta1 ** float(row.count))
        weights.copy_(before - update * (size * trust_ratio(norms, settings)))


def _real_tensors(
    row: Row, settings: Settings
) -> tuple[torch.Tensor, torch.Tensor, list[torch.Tensor]]:
    """A complex number counts as two real ones, as it does in torch's optimizers."""
    tensors = (row.parameter, row.gradient, *row.moments)
    weights, gradient, *moments = (torch.view_as_real(t) if t.is_complex() else t for t in tensors)
    return weights, wide(-gradient if settings["maximize"] else gradient), moments


def _average(old: torch.Tensor, new: torch.Tensor, beta: float) -> torch.Tensor:
    return beta * wide(old) + (1 - beta) * new


_RULES = {"adam": _adam, "amsgrad": _adam, "adagrad": _adagrad, "lion": _lion, "lamb": _lamb}
