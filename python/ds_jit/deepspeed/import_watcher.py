"""Calls a function on a module as soon as that module has run, before its importer goes on."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from types import ModuleType

TYPE_CHECKING = False  # Importing typing would double the time that `import ds_jit` takes.
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any


def patch_after_import(patches: dict[str, str]) -> None:
    """Maps module names to dotted function names. A module that has already run is patched now."""
    sys.meta_path.insert(0, _Watcher(patches))
    for name, patch in patches.items():
        if sys.modules.get(name) is not None:
            _apply(patch, sys.modules[name])


def _apply(patch: str, module: ModuleType) -> None:
    home, _, function = patch.rpartition(".")
    getattr(__import__(home, fromlist=[function]), function)(module)


class _Watcher:
    def __init__(self, patches: dict[str, str]) -> None:
        self._patches = patches

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._patches:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                spec.loader = spec.loader and _PatchingLoader(spec.loader, self._patches[name])  # type: ignore[assignment]
                return spec
        return None


class _PatchingLoader:
    def __init__(self, loader: Any, patch: str) -> None:
        self._loader = loader
        self._patch = patch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        _apply(self._patch, module)
