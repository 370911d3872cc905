"""Gives a model's stacks a forward that uses the kernels where it can, and its own otherwise."""

import inspect
import weakref
from collections import deque
from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.autograd import forward_ad
from torch.utils._device import DeviceContext

from ds_jit import _core, _ops
from ds_jit._generation.families import NAMES, family_of
from ds_jit._generation.fast_stack import FastStack
from ds_jit._generation.inspection import Inspection
from ds_jit._generation.reading import read_stack
from ds_jit._generation.trial import require_agreement
from ds_jit._generation.unsupported import UnsupportedError, UnsupportedModelError

_is_compiling = getattr(torch.compiler, "is_compiling", None) or torch._utils.is_compiling
_REMEMBERED_MESSAGES = 64


def stacks_in(model: nn.Module) -> list[nn.Module]:
    return [module for module in model.modules() if family_of(module)]


def inject_stacks(model: object) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(f"model is a {type(model).__name__}; pass a torch.nn.Module")
    if not (stacks := stacks_in(model)):
        raise ValueError(
            f"{type(model).__name__} has no decoder stack that ds_jit knows; "
            f"pass a model that contains one of transformers' {NAMES}"
        )
    for stack in stacks:
        if stack.forward == type(stack).forward.__get__(stack):
            stack.forward = FastForward(stack)
        elif not isinstance(stack.forward, FastForward):
            _core.log_warning(
                f"{type(stack).__name__} is not injected, because another library has replaced "
                "its forward; load the model onto one GPU, without a device_map"
            )


class _Prepared(NamedTuple):
    inspection: Inspection
    stack: FastStack | str  # A str says why the model cannot use the kernels.


class FastForward:
    """Stands in for a stack's bound forward method."""

    def __init__(self, stack: nn.Module) -> None:
        # With a cycle, `del model` would not free the GPU's memory.
        self._stack: Any = weakref.ref(stack)
        self._prepared: _Prepared | None = None
        self._logged: deque[str] = deque(maxlen=_REMEMBERED_MESSAGES)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if (stack := self._stack()) is None:
            raise ReferenceError("this forward's model has been deleted; keep a reference to it")
        if not _is_compiling():
            try:
                _require_plain_execution(stack)
                return self._fast_stack(stack)(stack, args, kwargs)
            except UnsupportedError as reason:
                self._log(f"{type(stack).__name__} runs its own forward: {reason}", reason)
        return type(stack).forward(stack, *args, **kwargs)

    def _fast_stack(self, stack: nn.Module) -> FastStack:
        prepared = self._prepared
        if prepared is None or not prepared.inspection.is_current(stack):
            prepared = self._prepared = _prepare(stack)
        if isinstance(prepared.stack, str):
            raise UnsupportedModelError(prepared.stack)
        return prepared.stack

    def _log(self, message: str, reason: UnsupportedError) -> None:
        if message not in self._logged:
            self._logged.append(message)
            lasts = isinstance(reason, UnsupportedModelError)
            (_core.log_warning if lasts else _core.log_info)(message)

    @property
    def __signature__(self) -> inspect.Signature:
        stack = self._stack()
        return inspect.signature(type(stack).forward.__get__(stack))

    def __deepcopy__(self, memo: dict[int, Any]) -> "FastForward":
        return FastForward(deepcopy(self._stack(), memo))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle gets the model's own forward, so that it opens without ds_jit."""
        return getattr, (self._stack(), "forward")


def _require_plain_execution(stack: nn.Module) -> None:
    """This comes first, since a trial must not be recorded or wait for the GPU in a capture."""
    if stack.training and torch.is_grad_enabled():
        raise UnsupportedError("it is being trained")
    if torch.cuda._initialized and torch._C._cuda_isCurrentStreamCapturing():
        raise UnsupportedError("a CUDA graph is being captured")
    function_modes = map(
        torch._C._get_function_stack_at, range(torch._C._len_torch_function_stack())
    )
    if (
        torch._C._get_tracing_state()
        or forward_ad._current_level >= 0
        or torch._C._are_functorch_transforms_active()
        or torch._C._len_torch_dispatch_stack()
        or any(type(mode) is not DeviceContext for mode in function_modes)
    ):
        raise UnsupportedError("torch is tracing or intercepting the call")


def _prepare(stack: nn.Module) -> _Prepared:
    if (family := family_of(stack)) is None:
        raise UnsupportedModelError("its class has changed; give it back its original one")
    op = _ops.load("generation")
    inspection = Inspection(op, stack, family)
    try:
        inspection.require_stock()
        fast = FastStack(op, stack, family, read_stack(stack, family, inspection.modules))
        require_agreement(fast, stack, family)
    except UnsupportedError as reason:
        return _Prepared(inspection, str(reason))
    return _Prepared(inspection, fast)
