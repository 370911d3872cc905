"""Loads the extensions of a package that `ds-jit wheel` made.

Wheels outlive releases, and call `load` and `serve_load_library` by name. Keep both as they are.
"""

import functools
import os
import threading
from pathlib import Path
from types import ModuleType
from typing import Any

from ds_jit import _core
from ds_jit._packaged import host_code
from ds_jit._packaged.manifest import Manifest
from ds_jit.cpp_extension import _build

# How every file that stands for an extension's library begins.
LOADER_HEADING = "# This file stands for a native library. ds_jit builds it from its sources.\n"

_OWN_ATTRIBUTES = ("__name__", "__spec__", "__loader__", "__package__")

_loaded: dict[tuple[Path, str], ModuleType] = {}
_loading = threading.RLock()


def load(namespace: dict[str, Any], folder: str, name: str) -> None:
    """Fills a loader's globals. `folder` has the manifest, and is relative to the loader's own."""
    serve_load_library()
    place = Path(os.path.abspath(Path(namespace["__file__"]).parent / folder))
    with _loading:  # Like a library, it starts once, whichever way it is reached.
        if (place, name) not in _loaded:
            _loaded[place, name] = _start(Manifest.read(place), name)
    contents = vars(_loaded[place, name])
    namespace.update({key: contents[key] for key in contents if key not in _OWN_ATTRIBUTES})


def _start(manifest: Manifest, name: str) -> ModuleType:
    (units,) = host_code.fetch(manifest, [name])
    extension = _core.Extension(units)
    return _build.start(name, extension, extension.defines_a_module(name.rpartition(".")[2]))


@functools.cache
def serve_load_library() -> None:
    """Lets `torch.ops.load_library` take a loader in place of a library."""
    import torch

    owner: Any = type(torch.ops)
    original = owner.load_library

    @functools.wraps(original)
    def load_library(self: Any, path: Any) -> Any:
        if (source := _loader_at(path)) is None:
            return original(self, path)
        exec(source, {"__file__": os.path.abspath(path)})
        return self.loaded_libraries.add(os.path.realpath(path))

    owner.load_library = load_library


def _loader_at(path: Any) -> str | None:
    try:
        with open(os.fspath(path), encoding="ascii", errors="replace") as file:
            return file.read() if file.read(len(LOADER_HEADING)) == LOADER_HEADING else None
    except (OSError, TypeError, ValueError):
        return None  # torch says what is wrong.
