"""Finds the kernels that other packages declare, for `ds-jit prewarm --ops`."""

import pkgutil
import re
import sys
from collections.abc import Iterator
from importlib import metadata
from typing import Any

from ds_jit import _core
from ds_jit._kernel import Kernel
from ds_jit._kernel.dtypes import CPP_NAMES
from ds_jit.cpp_extension._build import EXTENSION_ATTRIBUTE, LibraryPath, extension_of
from ds_jit.deepspeed.ops import own_sources
from ds_jit.deepspeed.ops.known_ops import FROM_SOURCES

_GROUP = "ds_jit.kernels"

Declared = Kernel | _core.Extension


def is_library(name: str) -> bool:
    return ":" in name or bool(_entry_points_named(name))


def kernels_of(name: str) -> list[Declared]:
    """`name` is "package.module:ATTRIBUTE", or the name of an entry point."""
    places = [f"{entry.module}:{entry.attr or ''}" for entry in _entry_points_named(name)]
    return [kernel for place in places or [name] for kernel in _kernels_at(place)]


def _entry_points_named(name: str) -> list[metadata.EntryPoint]:
    entries = metadata.entry_points(group=_GROUP)
    return [entry for entry in entries if _normalized(entry.name) == _normalized(name)]


def _kernels_at(place: str) -> list[Declared]:
    try:
        value = pkgutil.resolve_name(place)
    except Exception as error:  # A library's import may raise anything.
        raise ValueError(
            f"cannot load {place} ({type(error).__name__}: {error}); check the name, and install "
            "the package and what it imports beside ds_jit"
        ) from None
    if not (kernels := _as_kernels(value)):
        raise ValueError(
            f"{place} is a {type(value).__name__} that is not a list of kernels; make it a list "
            "of what Program.kernel or cpp_extension.load returns"
        )
    return kernels


def _as_kernels(value: object) -> list[Declared]:
    """Empty for anything else. It runs no code of the value, which may be any module's."""
    items: Any = value if type(value) is list or type(value) is tuple else [value]
    found: list[Any] = [
        vars(i).get(EXTENSION_ATTRIBUTE) if type(i) in (type(sys), LibraryPath) else i
        for i in items
    ]
    return found if all(type(each) in (Kernel, _core.Extension) for each in found) else []


def _normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def prewarm_options_for(name: str, backend: str, key: str) -> str:
    """The options with which prewarm builds this variant, or "" if no module declares it."""
    for place, kernel in _declared_kernels():
        if isinstance(kernel, _core.Extension):
            if any(job.kernel == name and job.key() == key for job in kernel.jobs()):
                return f"--ops {place}"
            continue
        variants = {kernel._variant_name(dtype): dtype for dtype in CPP_NAMES}
        if name in variants and kernel._variant(name).key(backend) == key:
            is_declared = not kernel._generic or variants[name] in kernel._dtypes
            return f"--ops {place}" + ("" if is_declared else f" --dtypes {variants[name]}")
    return ""


def _declared_kernels() -> Iterator[tuple[str, Declared]]:
    """Those of the modules that are imported already, with the shortest names first."""
    for name in FROM_SOURCES.keys() & own_sources.loaded.keys():
        yield name, extension_of(own_sources.loaded[name])
    for entry in metadata.entry_points(group=_GROUP):
        for kernel in _as_kernels(_variables_of(entry.module).get(entry.attr or "")):
            yield entry.name, kernel
    for module in sys.modules.copy().keys() - {"__main__", "__mp_main__"}:
        for attribute, value in _variables_of(module).items():
            for kernel in _as_kernels(value):
                yield f"{module}:{attribute}", kernel


def _variables_of(module_name: str) -> dict[str, object]:
    module = sys.modules.get(module_name)
    return vars(module).copy() if type(module) is type(sys) else {}


def variants_of(kernels: list[Kernel], more_dtypes: list[str]) -> list[_core.Variant]:
    for kernel in kernels:
        if kernel._generic and not (kernel._dtypes or more_dtypes):
            raise ValueError(
                f"{kernel._name} is a template that declares no dtypes; give --dtypes, or make it "
                f'with kernel("{kernel._name}", dtypes=["float32", ...])'
            )
    return [
        each for kernel in kernels for each in kernel._variants([*kernel._dtypes, *more_dtypes])
    ]
