"""Compiles the host code of a package's extensions into the cache, with a progress bar.

Device code waits for its first launch, since a program may use few of a package's files.
"""

from collections.abc import Iterable

from ds_jit import _core
from ds_jit._packaged.manifest import Manifest
from ds_jit._packaged.units import units_of
from ds_jit._terminal import progress
from ds_jit.cpp_extension import _compile


def fetch(manifest: Manifest, names: Iterable[str] = ()) -> list[list[_core.ExtensionUnit]]:
    """The units of each of these extensions, or of all."""
    groups = [units_of(manifest, name) for name in names or manifest.extensions]
    units = [unit for group in groups for unit in group]
    if not _core.settings()["may_compile"] or all(unit.is_cached() for unit in units):
        _compile.fetch(units)
        return groups
    with progress.bar(manifest.name, len(units), "file") as bar:
        _compile.fetch(units, bar.update)
    return groups


def check(manifest: Manifest) -> None:
    """Linking shows what the sources expect of another library. None of their code runs."""
    for units in fetch(manifest):
        _core.Extension(units)
