"""Sends torch's `load` and `load_inline` to ds_jit.cpp_extension where torch's build cannot run."""

import functools
import inspect
import os
import shutil
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ds_jit import _core
from ds_jit._hook import patching, toolchain


def patch(module: ModuleType) -> None:
    for name in ("load", "load_inline"):
        patching.intercept(module, name, _chooser(module, name, getattr(module, name)))


def _chooser(module: ModuleType, name: str, original: Any) -> Callable[..., patching.Substitute]:
    def choose(*args: Any, **kwargs: Any) -> patching.Substitute:
        try:
            given = inspect.signature(original).bind(*args, **kwargs).arguments
        except TypeError:
            return None  # torch says what is wrong.
        missing = _missing_for(module, given)
        if not missing or module.IS_HIP_EXTENSION:
            return None
        from ds_jit import cpp_extension

        ours = getattr(cpp_extension, name)
        inspect.signature(ours).bind(**given)  # A later torch may have arguments that we lack.
        _core.log_info(f"building {given['name']}, since torch lacks {', '.join(missing)}")
        return functools.partial(ours, **given)

    return choose


def _missing_for(module: ModuleType, given: dict[str, Any]) -> list[str]:
    sources = given.get("sources", [])
    paths = [sources] if isinstance(sources, str | os.PathLike) else sources
    has_cuda = given.get("cuda_sources") or any(
        str(path).endswith((".cu", ".cuh")) for path in paths
    )
    needs_toolkit = has_cuda or given.get("with_cuda")
    home = module.CUDA_HOME
    has_toolkit = home and (not has_cuda or shutil.which("nvcc", path=os.path.join(home, "bin")))
    lacks_toolkit = needs_toolkit and not has_toolkit and "PYTORCH_NVCC" not in os.environ
    return toolchain.missing_host_tools() + (["the CUDA toolkit"] if lacks_toolkit else [])
