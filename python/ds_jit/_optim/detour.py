"""Looks after the parameters whose tensors a kernel cannot take as they are."""

from __future__ import annotations

import itertools
from typing import Any

import torch

from ds_jit._optim import checks, memory, shards, unfused
from ds_jit._optim.unfused import Settings, moment_names

_Spans = list[tuple[int, int]]
# A group's number, a parameter's index in it and in the optimizer, the parameter, and whether a
# kernel will take it.
_Place = tuple[int, int, int, torch.Tensor, bool]


class Detour:
    """Serves one step. The op calls the public methods in their order here.

    Others may hold views of a gradient or of the state, so those tensors are never replaced. Where
    one has the wrong layout, a copy stands in for it during the step.
    """

    def __init__(
        self,
        groups: list[Settings],
        state: dict[torch.Tensor, dict[str, Any]],
        loss_scale: torch.Tensor | None,
        overflow: torch.Tensor | None,
    ) -> None:
        self._groups, self._state = groups, state
        self._loss_scale, self._overflow = loss_scale, overflow
        self._in_turn = False
        self._unfused: list[tuple[int, unfused.Row]] = []  # Each with its group's number.
        self._scaled: list[torch.Tensor] = []  # The gradients that no kernel will unscale.
        self._stand_ins: list[tuple[torch.Tensor, torch.Tensor]] = []  # State, and its copy.

    def examine(self, group: int, place: int, parameter: torch.Tensor) -> tuple[_Spans, _Spans]:
        """Checks a parameter. Returns the memory of its gradient, and that of its other tensors."""
        name, state = checks.name_of(group, place), self._state.get(parameter, {})
        checks.require_parameter(name, parameter)
        assert parameter.grad is not None
        checks.require_fit(f"the grad of {name}", parameter.grad, parameter, "set the grad to None")
        spans = memory.spans_of(name, parameter)
        if "step" in state:
            checks.require_count(subject := f"the step of {name}", count := state["step"])
            spans += memory.spans_of(subject, count) if torch.is_tensor(count) else []
        for key in moment_names(self._groups[group]):
            if key in state:
                checks.require_moment(subject := f"the {key} of {name}", state[key], parameter)
                spans += memory.spans_of(subject, state[key])
        return memory.spans_of(f"the grad of {name}", parameter.grad), spans

    @torch.no_grad()
    def prepare(self, places: list[_Place], memory_is_shared: bool) -> list[list[torch.Tensor]]:
        """Returns the gradient, count and moments of each parameter that a kernel will take."""
        self._check(places)
        self._in_turn = memory_is_shared
        operands = []
        for group, _, number, parameter, for_kernel in places:
            settings, state = self._groups[group], self._state[parameter]
            _complete(state, parameter, settings, for_kernel)
            gradient = self._gradient(parameter, settings, for_kernel)
            moments = [
                self._noted(state[key], _arranged(state[key], parameter, settings, for_kernel))
                for key in moment_names(settings)
            ]
            if for_kernel:
                count = state["step"].to(parameter.device, torch.float32)
                operands.append([gradient, self._noted(state["step"], count), *moments])
            else:
                row = unfused.Row(number, parameter, gradient, moments, state["step"])
                self._unfused.append((group, row))
        return operands

    def step(self) -> None:
        """Does what the kernels will not."""
        if self._loss_scale is not None:
            _unscale(self._scaled, self._loss_scale, self._overflow)
        if not self._unfused or self._overflow:  # In this order, to wait for a GPU only if need be.
            return
        for group, rows in itertools.groupby(self._unfused, key=lambda pair: pair[0]):
            unfused.step([row for _, row in rows], self._groups[group], self._in_turn)

    @torch.no_grad()
    def write_back(self) -> None:
        for original, stand_in in self._stand_ins:
            values = shards.local_part(shards.distributed_like(stand_in, original))
            shards.local_part(original).copy_(values)
            torch.autograd.graph.increment_version(original)  # A DTensor's is not its shard's.

    def _check(self, places: list[_Place]) -> None:
        names = [checks.name_of(group, place) for group, place, *_ in places]
        is_captured = checks.is_capturing()
        checks.require_listed_once(zip(names, (place[3] for place in places), strict=True))
        for name, (group, _, _, parameter, for_kernel) in zip(names, places, strict=True):
            arguments = name, parameter, self._state.get(parameter, {}), self._groups[group]
            if not for_kernel:
                checks.require_fit_for_torch(*arguments)
            if is_captured:
                checks.require_capturable_state(*arguments)

    def _gradient(
        self, parameter: torch.Tensor, settings: Settings, for_kernel: bool
    ) -> torch.Tensor:
        assert parameter.grad is not None
        gradient = _arranged(parameter.grad, parameter, settings, for_kernel)
        if gradient is not parameter.grad:
            self._scaled.append(parameter.grad)
        if not for_kernel:
            self._scaled.append(gradient)
        return gradient

    def _noted(self, original: torch.Tensor, operand: torch.Tensor) -> torch.Tensor:
        if operand is not original:
            self._stand_ins.append((original, operand))
        return operand


def _complete(
    state: dict[str, Any], parameter: torch.Tensor, settings: Settings, for_kernel: bool
) -> None:
    """Creates missing state, and brings the count of steps to the device that will read it."""
    on_device = for_kernel or unfused.counts_on_device(parameter, settings)
    device = parameter.device if on_device else torch.device("cpu")
    count = state.get("step", 0)
    if not isinstance(count, torch.Tensor):
        is_double = not for_kernel and torch.get_default_dtype() == torch.float64
        dtype = torch.float64 if is_double else torch.float32
        count = torch.tensor(float(count), dtype=dtype, device="cpu")
        state["step"] = count.to(device, non_blocking=True)
    elif count.device != device and count.untyped_storage().nbytes() == count.itemsize:
        count.data = count.to(device)  # A part of a larger tensor must stay where it is.
    for key in moment_names(settings):
        if key not in state:
            state[key] = unfused.new_moment(parameter, settings)


def _arranged(
    tensor: torch.Tensor, parameter: torch.Tensor, settings: Settings, for_kernel: bool
) -> torch.Tensor:
    """The tensor, or a copy with the parameter's placements and, for a kernel, its layout."""
    if settings.get("differentiable") or shards.is_pending_sum(parameter):
        return tensor
    placed = shards.distributed_like(tensor, parameter)
    if placed is tensor and (not for_kernel or memory.have_one_layout(tensor, parameter)):
        return tensor
    return torch.empty_like(parameter, dtype=tensor.dtype).copy_(placed)


@torch.no_grad()
def _unscale(
    gradients: list[torch.Tensor], loss_scale: torch.Tensor, overflow: torch.Tensor | None
) -> None:
    """In place, and like the kernels not after an overflow."""
    if not gradients:
        return
    divisor = loss_scale.reshape(())
    if overflow is not None:
        divisor = divisor.masked_fill(overflow.reshape(()).to(divisor.device) != 0, 1)
    places = [memory.without_repeats(memory.elements_of(gradient)) for gradient in gradients]
    # All are read before any is written, since two may share memory.
    values = [(unfused.wide(place) / divisor.to(place.device)).to(place.dtype) for place in places]
    for place, value in zip(places, values, strict=True):
        place.copy_(value)
