"""Applies a module's patches as it is imported, before the importing code continues."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from types import ModuleType

from ds_jit import _core

TYPE_CHECKING = False  # Importing typing would double the time that `import ds_jit` takes.
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

    from ds_jit._hook.patcher import Patcher
    from ds_jit._hook.patches import Patch


def watch_imports(patches: Sequence[Patch]) -> None:
    """Installs the import hook. Modules that are already imported are patched at once."""
    watcher = _Watcher(patches)
    sys.meta_path.insert(0, watcher)
    watcher.patch_if_finished([name for name in watcher.names if sys.modules.get(name)])


class _Watcher:
    def __init__(self, patches: Sequence[Patch]) -> None:
        self._patches = patches
        self.names = dict.fromkeys(patch.module for patch in patches)
        self._unfinished: list[str] = []

    def patch_if_finished(self, names: list[str]) -> None:
        """A module that is still running is tried again at each later import.

        After `ds-jit enable`, accelerate imports ds_jit in that way, by looking for DeepSpeed.
        """
        for name in names:
            module = sys.modules.get(name)
            if getattr(getattr(module, "__spec__", None), "_initializing", False):
                self._unfinished.append(name)
            elif module and (patcher := self.patcher()):
                patcher.patch(name, module)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        unfinished, self._unfinished = self._unfinished, []
        self.patch_if_finished(unfinished)
        if name not in self.names:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                spec.loader = spec.loader and _WatchedLoader(spec.loader, name, self)  # type: ignore[assignment]
                return spec
        return None

    def patcher(self) -> Patcher | None:
        """Imports the patcher. Returns None if ds_jit has since been damaged or uninstalled."""
        try:
            from ds_jit._hook.patcher import Patcher
        except Exception as error:
            if self.names:
                _core.log_warning(f"the program runs without ds_jit ({error!r}); reinstall ds-jit")
            self.names = {}
            return None
        return Patcher(self._patches)


class _WatchedLoader:
    def __init__(self, loader: Any, name: str, watcher: _Watcher) -> None:
        self._loader = loader
        self._name = name
        self._watcher = watcher

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        if patcher := self._watcher.patcher():
            patcher.run(self._name, lambda: self._loader.exec_module(module))
            patcher.patch(self._name, module)
        else:
            self._loader.exec_module(module)
