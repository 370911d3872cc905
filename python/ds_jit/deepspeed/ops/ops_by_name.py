"""Finds an op that runs from DeepSpeed's sources by name, for `ds_jit.load` and the commands."""

import importlib
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from ds_jit import _core, _machine
from ds_jit._errors import UnavailableError
from ds_jit.deepspeed import release
from ds_jit.deepspeed.ops import own_sources
from ds_jit.deepspeed.ops.known_ops import FROM_SOURCES


def load(name: str) -> ModuleType:
    return own_sources.loaded.get(name) or own_sources.load(builder_of(name))


def jobs_of(name: str) -> list[_core.Job]:
    """Its host code and all of its kernels."""
    from ds_jit.cpp_extension import _build

    return _build.extension_of(own_sources.link(builder_of(name))).jobs()


def why_unavailable(name: str) -> str | None:
    """It imports DeepSpeed only if the op cannot be compiled, to look for it in the cache."""
    reason = (
        _machine.why_no_gpu()
        or _why_not_installed(name)
        or own_sources.why_gpu_is_too_old(FROM_SOURCES[name].least_major, may_start_cuda=False)
    )
    if reason or not own_sources.why_cannot_compile(name):
        return reason
    try:
        return own_sources.why_no_code(builder_of(name))
    except UnavailableError as error:
        return str(error)


def builder_of(name: str) -> Any:
    if reason := _why_not_installed(name):
        raise UnavailableError(f"cannot load the {name} op: {reason}")
    op = FROM_SOURCES[name]
    try:
        module = importlib.import_module(f"deepspeed.ops.op_builder.{op.module}")
        return getattr(module, op.builder)()
    except Exception as error:
        raise UnavailableError(
            f"the {name} op comes from DeepSpeed, which cannot be imported "
            f"({type(error).__name__}: {error}); `ds-jit report` lists the known conflicts"
        ) from error


def _why_not_installed(name: str) -> str | None:
    spec = find_spec("deepspeed")
    if spec is None or spec.origin is None:
        return "its sources are DeepSpeed's, which is not installed; run `ds-jit install-deepspeed`"
    builders = Path(spec.origin).parent / "ops/op_builder"
    if not (builders / f"{FROM_SOURCES[name].module}.py").exists():
        return f"DeepSpeed {release.version()} lacks it; run `ds-jit install-deepspeed`"
    return None
