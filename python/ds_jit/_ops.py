from __future__ import annotations

import os
from types import ModuleType

from ds_jit import _core

TYPE_CHECKING = False  # Importing typing would double the time that `import ds_jit` takes.
if TYPE_CHECKING:
    from typing import Any

_loaded: dict[str, ModuleType] = {}


class _Op(ModuleType):
    def __getattr__(self, function: str) -> object:
        # An AttributeError, because DeepSpeed probes for functions to choose its fallbacks.
        raise AttributeError(
            f"ds_jit's {self.__name__} op has no function {function}; upgrade ds-jit, or set "
            "DS_JIT_DISABLE=1 to let DeepSpeed build the op itself"
        )


def load(name: str) -> ModuleType:
    """An op that has ds_jit's own kernels."""
    if name not in _loaded:
        op = _Op(name)
        _core.define_op(name, op)
        _loaded.setdefault(name, op)
    return _loaded[name]


def add_cache(path: str | os.PathLike[str]) -> None:
    """Also looks for kernels in this pack or cache directory, which is never written to."""
    _core.add_cache(os.path.expanduser(path))


def stats() -> dict[str, Any]:
    """What this process has loaded: counts, the seconds spent compiling, and the latest kernels."""
    return _core.stats()
