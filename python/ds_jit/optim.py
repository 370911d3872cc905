"""Optimizers for torch that take a step in a few fused launches, on the CPU and on GPUs."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import torch

from ds_jit._ops import load
from ds_jit._optim import checks, shards, unfused
from ds_jit._optim.detour import Detour

__all__ = ["Adagrad", "Adam", "AdamW", "Lamb", "Lion"]

_Group = dict[str, Any]
_Parameters = Iterable[torch.Tensor] | Iterable[_Group]
_Constructor = TypeVar("_Constructor", bound=Callable[..., None])

_op = load("optim")


class _Fused(torch.optim.Optimizer):
    _memory_order = b""  # Where the op last found the tensors, which spares it a sort.

    def _settings(self, group: _Group) -> dict[str, Any]:
        """The kernel's name, and the arguments that it takes from the group."""
        raise NotImplementedError

    def _set_fused(self, fused: bool) -> None:
        """As in torch's constructors, True tells GradScaler to leave unscaling to the step."""
        if not isinstance(fused, bool):
            raise TypeError(f"fused is {fused!r}; give True or False")
        if fused:
            self._step_supports_amp_scaling = True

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
        if checks.is_capturing():
            checks.require_capturable_devices(self.param_groups)
        scaling = _scaler_tensor(self, "grad_scale"), _scaler_tensor(self, "found_inf")
        self._memory_order = _op._step(groups, self.state, *scaling, self._memory_order, self)

    def _detour(self, loss_scale: torch.Tensor | None, overflow: torch.Tensor | None) -> Detour:
        """The op calls this if a kernel cannot take some parameter's tensors as they are."""
        settings = [group | self._settings(group) for group in self.param_groups]
        return Detour(settings, self.state, loss_scale, overflow)

    def __setstate__(self, state: dict[str, Any]) -> None:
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
    """torch.optim.Adam, with its arguments and its state."""

    @_extends(torch.optim.Adam)
    def __init__(self, *args: Any, stochastic_rounding: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._set_rounding(stochastic_rounding)

    def _settings(self, group: _Group) -> dict[str, Any]:
        return _adam_settings(group, group.get("decoupled_weight_decay", False))


class AdamW(_Fused, torch.optim.AdamW):
    """torch.optim.AdamW, with its arguments and its state."""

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
        fused: bool = False,
        stochastic_rounding: bool = False,
    ) -> None:
        defaults = {"lr": lr, "betas": betas, "weight_decay": weight_decay, "maximize": maximize}
        super().__init__(params, defaults)
        self._set_fused(fused)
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
        fused: bool = False,
        stochastic_rounding: bool = False,
    ) -> None:
        defaults = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        defaults |= {"bias_correction": bias_correction, "eps_inside_sqrt": eps_inside_sqrt}
        defaults |= {"min_coeff": min_coeff, "max_coeff": max_coeff, "maximize": maximize}
        super().__init__(params, defaults)
        self._set_fused(fused)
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
