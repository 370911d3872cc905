"""Sends what is given to torch's loaders to ds_jit.cpp_extension, if torch cannot build it."""

import functools
import inspect
import os
from collections.abc import Callable
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from ds_jit import _core
from ds_jit._errors import Error
from ds_jit._hook import patching, toolchain

# Some loaders call `_jit_compile` themselves. It has the arguments of `load`.
_OURS_FOR = {"load": "load", "load_inline": "load_inline", "_jit_compile": "load"}
_POLICIES = ("auto", "always", "never")

_torch_is_building: ContextVar[bool] = ContextVar("torch_is_building", default=False)


def patch(module: ModuleType) -> None:
    for name, ours in _OURS_FOR.items():
        patching.intercept(module, name, _chooser(module, ours, getattr(module, name)))
    patching.intercept(module, "include_paths", _without_toolkit(module, module.include_paths))


def _policy() -> str:
    return _core.setting("DS_JIT_EXTENSIONS").lower() or "auto"


def _chooser(module: ModuleType, name: str, original: Any) -> Callable[..., patching.Substitute]:
    def choose(*args: Any, **kwargs: Any) -> patching.Substitute:
        policy = _policy()
        if policy not in _POLICIES:
            return functools.partial(_refuse, policy)
        if policy == "never" or module.IS_HIP_EXTENSION or _torch_is_building.get():
            return None
        try:
            given = inspect.signature(original).bind(*args, **kwargs).arguments
        except TypeError:
            return None  # torch says what is wrong.
        missing = _missing_for(module, given)
        if policy == "auto" and not missing:
            torchs = functools.partial(original, *args, **kwargs)
            return functools.partial(_torchs_or_ours, torchs, name, given)
        why = f"torch lacks {', '.join(missing)}" if missing else "DS_JIT_EXTENSIONS=always"
        _core.log_info(f"building {given['name']}, since {why}")
        return _ours(name, given)

    return choose


def _refuse(policy: str) -> None:
    raise ValueError(f"DS_JIT_EXTENSIONS is '{policy}'; set it to auto, always or never")


def _ours(name: str, given: dict[str, Any]) -> Callable[[], Any]:
    from ds_jit import cpp_extension

    ours = getattr(cpp_extension, name)
    inspect.signature(ours).bind(**given)  # A later torch may have arguments that we lack.
    return functools.partial(ours, **given)


def _torchs_or_ours(torchs: Callable[[], Any], name: str, given: dict[str, Any]) -> Any:
    """If both fail, the error is torch's, which is what the caller may be ready to catch."""
    outer = _torch_is_building.set(True)
    try:
        return torchs()
    except Exception as error:
        failure = error
    finally:
        _torch_is_building.reset(outer)
    try:
        loaded = _ours(name, given)()
    except (Error, OSError, TypeError, ValueError) as error:
        raise failure from error
    _core.log_info(f"torch could not build {given['name']}: {failure}")
    _warn_of_failed_builds()
    return loaded


@functools.cache
def _warn_of_failed_builds() -> None:
    _core.log_warning(
        "torch's build of an extension failed, so ds_jit built it. DS_JIT_LOG=info shows torch's "
        "error, and DS_JIT_EXTENSIONS=always skips its attempt."
    )


def _without_toolkit(module: ModuleType, original: Any) -> Callable[..., patching.Substitute]:
    """`include_paths` raises for CUDA if there is no toolkit, whose folder ds_jit does not need."""

    def choose(*args: Any, **kwargs: Any) -> patching.Substitute:
        if module.CUDA_HOME or module.IS_HIP_EXTENSION or _policy() == "never":
            return None
        bound = inspect.signature(original).bind_partial(*args, **kwargs)
        for_cpu = {
            "device_type": ("cuda", "cpu"),
            "cuda": (True, False),
        }  # Its name before 2.6.
        for parameter, (gpu, cpu) in for_cpu.items():
            if bound.arguments.get(parameter) == gpu:
                bound.arguments[parameter] = cpu
                return functools.partial(original, *bound.args, **bound.kwargs)
        return None

    return choose


def _missing_for(module: ModuleType, given: dict[str, Any]) -> list[str]:
    sources = given.get("sources", [])
    paths = [sources] if isinstance(sources, str | os.PathLike) else sources
    has_cuda = given.get("cuda_sources") or any(
        str(path).endswith((".cu", ".cuh")) for path in paths
    )
    needs_toolkit = has_cuda or given.get("with_cuda")
    home = module.CUDA_HOME
    tools = os.path.join(home or "", "bin")
    is_real = home and not toolchain.is_stand_in("nvcc", tools)
    has_toolkit = is_real and (not has_cuda or toolchain.find_program("nvcc", tools))
    lacks_toolkit = needs_toolkit and not has_toolkit and "PYTORCH_NVCC" not in os.environ
    return toolchain.missing_host_tools() + (["the CUDA toolkit"] if lacks_toolkit else [])
