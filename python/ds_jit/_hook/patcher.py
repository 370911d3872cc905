"""Applies the patches that fit the installed packages, and skips the others."""

import importlib
import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import PathFinder
from types import ModuleType

from ds_jit._hook import patching
from ds_jit._hook.patches import Patch
from ds_jit._hook.skipped import MisfitError


class Patcher:
    def __init__(self, patches: Sequence[Patch]) -> None:
        self._patches = patches

    def run(self, name: str, run_module: Callable[[], None]) -> None:
        """Runs a module inside its `around` patches.

        The module runs even if a patch fails, and its own error reaches the importer.
        """
        execution = _Execution(run_module)
        for patch in self._patches:
            if patch.module == name and patch.around:
                with patching.attempt(patch):
                    try:
                        _function_of(patch)(execution.run)
                    except Exception as error:
                        if error is not execution.error:
                            raise
        execution.finish()

    def patch(self, name: str, module: ModuleType) -> None:
        for patch in self._patches:
            if patch.module == name and not patch.around:
                with patching.attempt(patch):
                    _apply(patch, module)
                    patching.applied.add(patch)
        if hasattr(module, "__path__"):
            self._notice_missing_modules(name, module.__path__)

    def _notice_missing_modules(self, package: str, roots: Sequence[str]) -> None:
        """Reports the patches whose modules do not exist, which would otherwise never be tried."""
        for patch in self._patches:
            with patching.attempt(patch):
                if _is_missing(patch.module, package, roots) and patch.should_fit():
                    raise MisfitError(f"there is no module {patch.module}")


class _Execution:
    """Runs a module again only if it failed, and only if its patch asks for that."""

    def __init__(self, run_module: Callable[[], None]) -> None:
        self._run_module = run_module
        self._succeeded = False
        self.error: Exception | None = None

    def run(self) -> None:
        if self._succeeded:
            return
        try:
            self._run_module()
        except Exception as error:
            self.error = error
            raise
        self._succeeded, self.error = True, None

    def finish(self) -> None:
        if self.error is not None:
            raise self.error
        self.run()


def _apply(patch: Patch, module: ModuleType) -> None:
    missing = [name for name in patch.needs if not _defines(module, name)]
    if not missing:
        _function_of(patch)(module)
    elif patch.should_fit():
        raise MisfitError(f"{patch.module} has no {' or '.join(missing)}")


def _function_of(patch: Patch) -> Callable[[object], None]:
    file, _, name = patch.function.rpartition(".")
    module = importlib.import_module(f"{patch.home}.{file}")
    function: Callable[[object], None] = getattr(module, name)
    return function


def _defines(owner: object, dotted_name: str) -> bool:
    """Whether `owner` itself defines the name. Inherited ones, like `__init__`, do not count."""
    for name in dotted_name.split("."):
        if name not in getattr(owner, "__dict__", ()):
            return False
        owner = vars(owner)[name]
    return True


def _is_missing(module: str, package: str, roots: Sequence[str]) -> bool:
    """Unlike importlib's find_spec, this does not import the packages on the way."""
    outermost, *within = module.split(".")
    if outermost != package or not within or module in sys.modules:
        return False
    folders = [os.path.join(root, *within[:-1]) for root in roots]
    return PathFinder.find_spec(within[-1], folders) is None
