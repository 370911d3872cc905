"""torch's settings, the modes of a thread, and errors."""

import builtins
import functools
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch.backends import cuda, cudnn

_C: Any = torch._C


def call_plainly(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """C++ sees no __torch_function__, and so no default device either."""
    with _C.DisableTorchFunction():
        return function(*arguments)


def member(owner: object, name: str, *arguments: Any) -> Any:
    found = getattr(owner, name)
    return found(*arguments) if callable(found) else found


_SETTINGS: dict[str, Callable[[], bool]] = {
    "has_cuda": torch.cuda.is_available,
    "cudnn_enabled": lambda: cudnn.enabled,
    "cudnn_benchmark": lambda: cudnn.benchmark,
    "cudnn_deterministic": lambda: cudnn.deterministic,
    "cudnn_allow_tf32": lambda: cudnn.allow_tf32,
    "cublas_allow_tf32": lambda: cuda.matmul.allow_tf32,
    "deterministic_algorithms": torch.are_deterministic_algorithms_enabled,
    "deterministic_algorithms_warn_only": torch.is_deterministic_algorithms_warn_only_enabled,
}


def setting(name: str) -> bool:
    return _SETTINGS[name]()


def alert_not_deterministic(caller: str) -> None:
    if not torch.are_deterministic_algorithms_enabled():
        return
    message = f"{caller} has no deterministic form, and torch.use_deterministic_algorithms is on"
    if not torch.is_deterministic_algorithms_warn_only_enabled():
        raise RuntimeError(message)
    warn(message, is_deprecation=False)


def with_key(function: str, key: str, *arguments: Any) -> Any:
    return getattr(_C, function)(_C._dispatch_key_parse(key), *arguments)


@functools.cache
def _key_set(key: str) -> Any:
    return with_key("DispatchKeySet", key)


_MANAGERS: dict[str, Callable[[str], AbstractContextManager[Any]]] = {
    "below_autograd": lambda _: _C._AutoDispatchBelowAutograd(),
    "excluding_key": lambda key: _C._ExcludeDispatchKeyGuard(_key_set(key)),
    "including_key": lambda key: with_key("_IncludeDispatchKeyGuard", key),
    "inference_mode": lambda is_on: torch.inference_mode(bool(is_on)),
    "recording": torch.profiler.record_function,
}


def enter(maker: str, argument: str) -> AbstractContextManager[Any]:
    manager = _MANAGERS[maker](argument)
    manager.__enter__()
    return manager


def leave(manager: AbstractContextManager[Any]) -> None:
    manager.__exit__(None, None, None)


def warn(message: str, is_deprecation: bool) -> None:
    warnings.warn(message, DeprecationWarning if is_deprecation else UserWarning, stacklevel=3)


_TORCHS_ERRORS = {"LinAlgError": _C._LinAlgError, "OutOfMemoryError": torch.cuda.OutOfMemoryError}


def error_class(name: str) -> Any:
    return _TORCHS_ERRORS.get(name) or getattr(builtins, name)
