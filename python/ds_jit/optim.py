"""Optimizers for torch that take a step in a few fused launches, on the CPU and on GPUs."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import torch

from ds_jit._ops import load
from ds_jit._optim import shards, unfused
from ds_jit._optim.scaler import OfferToUnscale

__all__ = ["Adagrad", "Adam", "AdamW", "Lamb", "Lion"]

_Group = dict[str, Any]
_Parameters = Iterable[torch.Tensor] | Iterable[_Group]
_Places = list[tuple[int, int, torch.Tensor]]  # A group's number, an index in it, its parameter.
_Constructor = TypeVar("_Constructor", bound=Callable[..., None])

_op = load("optim")


class _Fused(torch.optim.Optimizer):
    _step_supports_amp_scaling = OfferToUnscale()

    _fingerprint = 0  # Of the parameters and state that the last step checked.

    def _settings(self, group: _Group) -> dict[str, Any]:
        """The kernel's name, and the arguments that it takes from the group."""
        raise NotImplementedError

    def _set_rounding(self, stochastic: bool) -> None:
        """Gives the setting to each group that has none.

        False is left out, so that checkpoints keep the keys that torch's classes give them.
        """
        if not isinstance(stochastic, bool):
            raise TypeError(f"stochastic_rounding is {stochastic!r}; give True or False")
        if stochastic:
            self.defaults["stochastic_rounding"] = True
            for group in self.param_groups:
                group.setdefault("stochastic_rounding", True)
                self._describe(group)

    def add_param_group(self, param_group: _Group) -> None:
        if isinstance(param_group, dict):
            group = self.defaults | param_group
            self._describe(group)
            for name in ("lr", "weight_decay"):
                if group[name] < 0:
                    raise ValueError(f"{name} is {group[name]}; it must be 0 or more")
        super().add_param_group(param_group)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """One step for each parameter that has a gradient. Returns what `closure` returns."""
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        self._step_eagerly()
        return loss

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _step_eagerly(self) -> None:
        groups = [self._describe(group) for group in self.param_groups]
        scaling = _scaler_tensor(self, "grad_scale"), _scaler_tensor(self, "found_inf")
        passed, self._fingerprint = self._fingerprint, 0
        fingerprint, unprepared = _op._step(groups, self.state, *scaling, passed, self)
        if unprepared:
            for number, parameter, moments in unprepared:
                self._prepare(self.param_groups[number], parameter, moments)
            fingerprint, unprepared = _op._step(groups, self.state, *scaling, 0, self)
        if unprepared:
            raise ValueError("a parameter's state does not fit it; load the right checkpoint")
        self._fingerprint = fingerprint

    def _check_unfused(self, places: _Places) -> None:
        """The op calls this, and then `_step_unfused`, with the parameters that no kernel takes."""
        settings = [group | self._settings(group) for group in self.param_groups]
        for number, place, parameter in places:
            name = f"param_groups[{number}]['params'][{place}]"
            unfused.check(name, parameter, self.state.get(parameter, {}), settings[number])

    def _step_unfused(self, places: _Places) -> None:
        if _scaler_tensor(self, "found_inf"):
            return
        sizes = (len(group["params"]) for group in self.param_groups)
        earlier = list(itertools.accumulate(sizes, initial=0))
        for number, in_group in itertools.groupby(places, key=lambda place: place[0]):
            group = self.param_groups[number]
            states = [(earlier[number] + place, p, self.state[p]) for _, place, p in in_group]
            unfused.step(states, group | self._settings(group), _scaler_tensor(self, "grad_scale"))

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._fingerprint = 0  # New tensors may have the addresses of the old.
        super().__setstate__(state)
        # A checkpoint that was saved without the setting does not turn it off.
        self._set_rounding(self.defaults.get("stochastic_rounding", False))

    def state_dict(self) -> dict[str, Any]:
        """Returns the state, with each step count on the device where torch would keep it."""
        saved = super().state_dict()
        for group in saved["param_groups"]:
            if not (group.get("fused") or group.get("capturable")):
                for key in group["params"]:
                    state = saved["state"].get(key, {})
                    if torch.is_tensor(state.get("step")) and not state["step"].is_cpu:
                        saved["state"][key] = state | {"step": state["step"].cpu()}
        return saved

    def _describe(self, group: _Group) -> object:
        if group.get("differentiable"):
            if isinstance(self, (Lion, Lamb)):
                raise ValueError("differentiable=True is not supported; use Adam, AdamW or Adagrad")
            if group.get("stochastic_rounding"):
                raise ValueError("stochastic_rounding has no derivative; turn off differentiable")
            # The settings may be part of the graph, so they are not read as numbers.
            return _op._group("adam", group.get("params"), 0.0, None, unfused=True)
        lr, lr_on_gpu, settings = group["lr"], None, self._settings(group)
        if type(lr) is not float and isinstance(lr, torch.Tensor) and lr.is_cuda:
            lr, lr_on_gpu = 0.0, lr  # Read there, without waiting.
        settings["weight_decay"] = group["weight_decay"]
        if "stochastic_rounding" in group:
            settings["stochastic_rounding"] = group["stochastic_rounding"]
        # Arguments by position are quicker, and this is part of every step.
        return _op._group(settings.pop("optimizer"), group.get("params"), lr, lr_on_gpu, **settings)

    @torch.no_grad()
    def _prepare(self, group: _Group, parameter: torch.Tensor, moments: list[str]) -> None:
        """Creates missing state, and gives the state and the gradient the parameter's layout."""

        def arranged(tensor: torch.Tensor) -> torch.Tensor:
            if tensor.shape != parameter.shape or tensor.layout != torch.strided:
                return tensor
            if shards.is_dtensor(tensor) != shards.is_dtensor(parameter):
                return tensor
            tensor = shards.distributed_like(tensor, parameter)
            if shards.local_part(tensor).stride() == shards.local_part(parameter).stride():
                return tensor
            return torch.empty_like(parameter, dtype=tensor.dtype).copy_(tensor)

        state = self.state[parameter]
        if "step" in state:
            state["step"] = torch.as_tensor(state["step"]).to(parameter.device, torch.float32)
        else:
            state["step"] = torch.zeros((), dtype=torch.float32, device=parameter.device)
        for name in moments:
            if name not in state:
                state[name] = unfused.new_moment(parameter, group | self._settings(group))
            state[name] = arranged(state[name])
        if parameter.grad is not None:
            parameter.grad = arranged(parameter.grad)


def _scaler_tensor(optimizer: _Fused, name: str) -> torch.Tensor | None:
    value = getattr(optimizer, name, None)
    return None if value is None else torch.as_tensor(value)


def _adam_settings(group: _Group, decoupled: bool) -> dict[str, Any]:
    return {
        "optimizer": "amsgrad" if group["amsgrad"] else "adam",
        "betas": group["betas"],
        "eps": group["eps"],
        "maximize": group["maximize"],
        "decoupled": decoupled,
    }


def _extends(kind: type[torch.optim.Optimizer]) -> Callable[[_Constructor], _Constructor]:
    """Shows `inspect` the arguments that a constructor passes on. They vary with torch."""

    def sign(constructor: _Constructor) -> _Constructor:
        theirs = inspect.signature(kind.__init__)
        added = inspect.signature(constructor).parameters["stochastic_rounding"]
        parameters = [*theirs.parameters.values(), added.replace(annotation=bool)]
        constructor.__dict__["__signature__"] = theirs.replace(parameters=parameters)
        return constructor

    return sign


class Adam(_Fused, torch.optim.Adam):
    """torch.optim.Adam, with its arguments and state. The kernel ignores `foreach` and `fused`."""

    @_extends(torch.optim.Adam)
    def __init__(self, *args: Any, stochastic_rounding: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._set_rounding(stochastic_rounding)

    def _settings(self, group: _Group) -> dict[str, Any]:
        return _adam_settings(group, group.get("decoupled_weight_decay", False))


class AdamW(_Fused, torch.optim.AdamW):
    """torch.optim.AdamW, with its arguments and state. The kernel ignores `foreach` and `fused`."""

    @_extends(torch.optim.AdamW)
    def __init__(self, *args: Any, stochastic_rounding: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._set_rounding(stochastic_rounding)

    def _settings(self, group: _Group) -> dict[str, Any]:
        return _adam_settings(group, True)


class Adagrad(_Fused, torch.optim.Adagrad):
    """torch.optim.Adagrad, with its arguments and its state."""

    @_extends(torch.optim.Adagrad)
    def __init__(self, *args: Any, stochastic_rounding: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._set_rounding(stochastic_rounding)

    def _settings(self, group: _Group) -> dict[str, Any]:
        names = ("lr_decay", "eps", "maximize")
        return {"optimizer": "adagrad", "decoupled": False} | {name: group[name] for name in names}


class Lion(_Fused):
    """Moves each weight by `lr`, against the sign of a blend of its momentum and its gradient."""

    def __init__(
        self,
        params: _Parameters,
        lr: float | torch.Tensor = 1e-4,
        betas: tuple[float, float] = (0.9, 0.99),
        weight_decay: float = 0,
        *,
        maximize: bool = False,
        stochastic_rounding: bool = False,
    ) -> None:
        defaults = {"lr": lr, "betas": betas, "weight_decay": weight_decay, "maximize": maximize}
        super().__init__(params, defaults)
        self._set_rounding(stochastic_rounding)

    def _settings(self, group: _Group) -> dict[str, Any]:
        return {"optimizer": "lion", "betas": group["betas"], "maximize": group["maximize"]}


class Lamb(_Fused):
    """Adam's update, scaled for each parameter by the ratio of its norm to the update's.

    The ratio is clamped between `min_coeff` and `max_coeff`. The formula and the defaults are those
    of DeepSpeed's FusedLamb.
    """

    def __init__(
        self,
        params: _Parameters,
        lr: float | torch.Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        *,
        bias_correction: bool = True,
        eps_inside_sqrt: bool = False,
        min_coeff: float = 0.01,
        max_coeff: float = 10,
        maximize: bool = False,
        stochastic_rounding: bool = False,
    ) -> None:
        defaults = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        defaults |= {"bias_correction": bias_correction, "eps_inside_sqrt": eps_inside_sqrt}
        defaults |= {"min_coeff": min_coeff, "max_coeff": max_coeff, "maximize": maximize}
        super().__init__(params, defaults)
        self._set_rounding(stochastic_rounding)

    def _settings(self, group: _Group) -> dict[str, Any]:
        names = ("betas", "eps", "bias_correction", "eps_inside_sqrt", "min_coeff", "max_coeff")
        return {"optimizer": "lamb"} | {name: group[name] for name in (*names, "maximize")}

    def _trust_of_wholes(
        self, number: int, dtensor: torch.Tensor, norms: torch.Tensor, counts: list[int]
    ) -> torch.Tensor:
        """The op calls this between its passes over shards that are distributed like `dtensor`."""
        whole_norms = shards.sums_over_ranks(norms, counts, dtensor)
        return unfused.trust_ratio(whole_norms, self.param_groups[number]).float()
