from __future__ import annotations

import os
from types import ModuleType

from ds_jit import _core

TYPE_CHECKING = False  # Importing typing would double the time that `import ds_jit` takes.
if TYPE_CHECKING:
    from typing import Any

_loaded: dict[str, ModuleType] = {}


class Availability:
    """True if an op works here. Otherwise false, and `reason` gives the cause and the remedy."""

    def __init__(self, reason: str | None) -> None:
        self.reason = reason

    def __bool__(self) -> bool:
        return self.reason is None

    def __repr__(self) -> str:
        return "<available>" if self else f"<unavailable: {self.reason}>"


class _Op(ModuleType):
    def __getattr__(self, function: str) -> object:
        # An AttributeError, because DeepSpeed probes for functions to choose its fallbacks.
        raise AttributeError(
            f"ds_jit's {self.__name__} op has no function {function}; upgrade ds-jit, or set "
            "DS_JIT_DISABLE=1 to let DeepSpeed build the op itself"
        )


def load(name: str) -> ModuleType:
    """The op that DeepSpeed calls `name`, with its functions. Kernels compile when first used."""
    if _op_name(name) not in _loaded:
        op = _Op(name)
        _core.define_op(name, op)
        _loaded.setdefault(name, op)
    return _loaded[name]


def available(name: str) -> Availability:
    """Whether an op works on this machine.

    The answer is for the GPU if the op runs only there, or if it has GPU kernels and torch sees a
    GPU. Otherwise it is for the CPU.
    """
    from ds_jit import _machine

    try:
        backends = _machine.backends_of(_op_name(name))
    except ValueError as unknown:
        return Availability(str(unknown))
    on_gpu = "cuda" in backends and ("cpu" not in backends or _machine.why_no_gpu() is None)
    return Availability(_machine.why_unavailable(name, "cuda" if on_gpu else "cpu"))


def add_cache(path: str | os.PathLike[str]) -> None:
    """Also looks for kernels in this pack or cache directory, which is never written to."""
    _core.add_cache(os.path.expanduser(path))


def stats() -> dict[str, Any]:
    """What this process has loaded: counts, the seconds spent compiling, and the latest kernels."""
    return _core.stats()


def _op_name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"name is a {type(name).__name__}; pass a str such as 'fused_adam'")
    return name
