"""Calls functions on a module as it is imported, before its importer goes on."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from types import ModuleType

TYPE_CHECKING = False  # Importing typing would double the time that `import ds_jit` takes.
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any


def watch_imports(package: str, *, after: dict[str, str], around: dict[str, str]) -> None:
    """Both map module names to functions within `package`, such as "builders.patch".

    An `after` function gets the module; now, if it has already run. An `around` function gets a
    callable that runs the module.
    """
    watcher = _Watcher(package, after, around)
    sys.meta_path.insert(0, watcher)
    for name in after:
        if sys.modules.get(name) is not None:
            watcher.finish(name, sys.modules[name])


class _Watcher:
    def __init__(self, package: str, after: dict[str, str], around: dict[str, str]) -> None:
        self._package = package
        self._after = after
        self.around = around

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._after and name not in self.around:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                spec.loader = spec.loader and _WatchedLoader(spec.loader, name, self)  # type: ignore[assignment]
                return spec
        return None

    def finish(self, name: str, module: ModuleType) -> None:
        if name in self._after:
            self.call(self._after[name], module)

    def call(self, dotted_name: str, argument: object) -> None:
        home, _, function = dotted_name.rpartition(".")
        getattr(__import__(f"{self._package}.{home}", fromlist=[function]), function)(argument)


class _WatchedLoader:
    def __init__(self, loader: Any, name: str, watcher: _Watcher) -> None:
        self._loader = loader
        self._name = name
        self._watcher = watcher

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        if around := self._watcher.around.get(self._name):
            self._watcher.call(around, lambda: self._loader.exec_module(module))
        else:
            self._loader.exec_module(module)
        self._watcher.finish(self._name, module)
