"""Refuses, before anything is changed, the tensors that a step would fail on or misread."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch

from ds_jit._optim import memory, shards, unfused
from ds_jit._optim.unfused import Settings, moment_names


def require_moment(name: str, moment: torch.Tensor, parameter: torch.Tensor) -> None:
    require_fit(name, moment, parameter, "load the right checkpoint")
    require_writable(name, moment)
    if shards.is_pending_sum(moment) and not shards.is_pending_sum(parameter):
        raise ValueError(f"{name} is a pending sum; give it the parameter's placements")


def require_fit(name: str, tensor: object, parameter: torch.Tensor, remedy: str) -> None:
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"{name} is a {type(tensor).__name__}, not a tensor; {remedy}")
    if tensor.shape != parameter.shape:
        raise ValueError(
            f"{name} has {tensor.numel()} elements in shape {list(tensor.shape)}, and the "
            f"parameter has {parameter.numel()} in shape {list(parameter.shape)}; {remedy}"
        )
    if tensor.device != parameter.device:
        raise ValueError(f"{name} is on {tensor.device}; move it to {parameter.device}")
    if shards.mesh_of(tensor) != shards.mesh_of(parameter):
        raise ValueError(f"{name} differs from it in its mesh or in being a DTensor; {remedy}")


def require_writable(name: str, tensor: torch.Tensor) -> None:
    if tensor.layout != torch.strided or tensor.is_conj() or memory.repeats_elements(tensor):
        raise ValueError(f"{name} is sparse, conjugated or expanded; make it a dense copy")


def require_parameter(name: str, parameter: torch.Tensor) -> None:
    if not (parameter.is_floating_point() or parameter.is_complex()) or parameter.itemsize < 2:
        raise TypeError(f"{name} is {parameter.dtype}; use a floating type of 16 bits or more")
    require_writable(name, parameter)


def require_count(name: str, count: object) -> None:
    if not (count.numel() == 1 if isinstance(count, torch.Tensor) else hasattr(count, "__float__")):
        raise ValueError(f"{name} is not one number; load the right checkpoint")


def require_listed_once(named: Iterable[tuple[str, torch.Tensor]]) -> None:
    """torch's three implementations each step a duplicate differently, so none can be followed."""
    first_names: dict[int, str] = {}
    for name, parameter in named:
        if (first := first_names.setdefault(id(parameter), name)) != name:
            raise ValueError(
                f"{name} is the same tensor as {first}; list each parameter once, as "
                "list(dict.fromkeys(params)) does"
            )


def require_fit_for_torch(
    name: str, parameter: torch.Tensor, state: dict[str, Any], settings: Settings
) -> None:
    """Raises what torch's operations would raise only halfway through a step."""
    gradient, rule = parameter.grad, settings["optimizer"]
    assert gradient is not None
    if settings.get("stochastic_rounding") and parameter.dtype in (torch.float16, torch.complex32):
        raise TypeError(
            f"{name} is {parameter.dtype}, and stochastic_rounding is for bfloat16; convert it, or "
            "put it in a group with stochastic_rounding=False"
        )
    if gradient.is_sparse and rule in ("adam", "amsgrad"):
        raise ValueError(f"the grad of {name} is sparse; give it to Adagrad or torch's SparseAdam")
    if gradient.is_sparse and rule == "adagrad" and settings["weight_decay"] != 0:
        raise ValueError(f"the grad of {name} is sparse; put it in a group with weight_decay=0")
    moments = {key: state[key] for key in moment_names(settings) if key in state}
    for key, moment in moments.items():
        if moment.dtype != parameter.dtype:
            raise TypeError(f"the {key} of {name} is {moment.dtype}; make it {parameter.dtype}")
    written = filter(torch.is_tensor, [parameter, state.get("step"), *moments.values()])
    if not torch.is_inference_mode_enabled() and any(each.is_inference() for each in written):
        raise ValueError(f"{name} or its state was made in inference mode; clone it outside")
    if is_capturing() and not unfused.counts_on_device(parameter, settings):
        raise ValueError(
            f"no kernel takes {name}, so only Adam or AdamW with capturable=True can capture its "
            "step; use those, or step it outside the graph"
        )


def require_capturable_state(
    name: str, parameter: torch.Tensor, state: dict[str, Any], settings: Settings
) -> None:
    """Each replay would make missing state anew, and would not count on the CPU."""
    if not all(torch.is_tensor(state.get(key)) for key in ("step", *moment_names(settings))):
        raise ValueError(f"{name} has no state yet; take an ordinary step before capturing one")
    if state["step"].device != parameter.device:
        raise ValueError(
            f"the step of {name} is on {state['step'].device}, where a CUDA graph cannot count; "
            f"move it to {parameter.device}, or take an ordinary step before capturing one"
        )


def require_capturable_devices(groups: list[dict[str, Any]]) -> None:
    for number, group in enumerate(groups):
        for place, parameter in enumerate(group["params"]):
            if parameter.grad is not None and not parameter.is_cuda:
                raise ValueError(
                    f"{name_of(number, place)} is on {parameter.device}, so a CUDA graph would not "
                    "replay its step; give it an optimizer that steps outside the graph"
                )


def is_capturing() -> bool:
    has_cuda = torch.cuda.is_initialized()  # type: ignore[no-untyped-call]
    return bool(has_cuda and torch.cuda.is_current_stream_capturing())


def name_of(group: int, place: int) -> str:
    return f"param_groups[{group}]['params'][{place}]"
