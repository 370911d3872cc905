"""Takes the hook into Inductor's compile workers, which start Triton's driver themselves."""

from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from ds_jit import _core
from ds_jit._hook import patching


def follow_into_workers(async_compile: ModuleType) -> None:
    task = _ImportingDsJit(async_compile._worker_compile_triton)
    patching.replace(async_compile, "_worker_compile_triton", task)


class _ImportingDsJit:
    """It is unpickled as the original task, by a function whose import turns the hook on."""

    def __init__(self, task: Callable[..., Any]) -> None:
        self._task = task

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._task(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return _in_worker, (self._task, _core.settings()["read_only"])


def _in_worker(task: Callable[..., Any], caches: list[Path]) -> Callable[..., Any]:
    for cache in set(filter(Path.exists, caches)) - set(_core.settings()["read_only"]):
        _core.add_cache(cache)
    return task
