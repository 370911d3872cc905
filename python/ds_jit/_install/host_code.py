"""Compiles the host code of a package's extensions into the cache, with a progress bar."""

import sys

from tqdm import tqdm

from ds_jit import _core
from ds_jit._packaged.manifest import Manifest
from ds_jit.cpp_extension import _compile


def fetch(manifest: Manifest) -> list[list[_core.ExtensionUnit]]:
    """The units of each extension."""
    groups = [manifest.units_of(name) for name in manifest.extensions]
    units = [unit for group in groups for unit in group]
    with tqdm(desc=manifest.name, total=len(units), file=sys.stderr, unit="file") as progress:
        _compile.fetch(units, progress.update)
    return groups


def check(manifest: Manifest) -> None:
    """Linking shows what the sources expect of another library. None of their code runs."""
    for units in fetch(manifest):
        _core.Extension(units)
