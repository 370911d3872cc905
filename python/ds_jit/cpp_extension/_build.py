"""Links an extension's units, and makes its module."""

import sys
import threading
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from ds_jit import _core
from ds_jit._errors import CompileError
from ds_jit.cpp_extension import _compile
from ds_jit.cpp_extension._flags import Flags
from ds_jit.cpp_extension._sources import SourceFile

# A module holds its _core.Extension under this name, where prewarm finds it.
EXTENSION_ATTRIBUTE = "__ds_jit_extension__"

# The version of each name that was loaded last, with its key. As in torch, loading it again gives
# the same module, and loading any other starts that one afresh, so that its operators prevail.
_latest: dict[str, tuple[tuple[object, ...], ModuleType]] = {}
_starting = threading.RLock()


class LibraryPath(str):
    """What stands for an extension that is no Python module.

    No file holds its code. The path is that of ds_jit's own library, so that giving it to
    `torch.ops.load_library` does nothing.
    """

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


def refuse_unsupported(*, sycl: bool, standalone: bool) -> None:
    if sycl or standalone:
        what = "SYCL sources" if sycl else "a standalone program"
        raise CompileError(f"ds_jit cannot build {what}; install a compiler so that torch can")


def build(
    name: str,
    files: list[SourceFile],
    flags: Flags,
    is_python_module: bool,
    *,
    verbose: bool = False,
) -> ModuleType | LibraryPath:
    if not files:
        raise ValueError("sources is empty; give the extension's .cpp and .cu files")
    import torch  # noqa: F401  Its version is a part of the key.

    def say(text: str) -> None:
        if verbose:  # In one write, since several threads call this.
            print(f"[ds_jit] {name}: {text}\n", end="", file=sys.stderr, flush=True)

    units = [file.unit(flags) for file in files]
    key = (is_python_module, *(unit.key for unit in units))
    latest_key, module = _latest.get(name, ((), None))
    if module is None or key != latest_key:
        _compile.fetch_and_check(units, [file.path for file in files], say)
        with _starting:
            if name not in _latest or key != _latest[name][0]:
                _latest[name] = key, start(name, _core.Extension(units), is_python_module)
            module = _latest[name][1]
    say("loaded")
    if not is_python_module:
        path = LibraryPath(_core.__file__)
        setattr(path, EXTENSION_ATTRIBUTE, extension_of(module))
        return path
    if _is_free_to_import(name):
        sys.modules[name] = module
    return module


def extension_of(module: ModuleType | LibraryPath) -> _core.Extension:
    extension: _core.Extension = getattr(module, EXTENSION_ATTRIBUTE)
    return extension


def is_cached(name: str, paths: list[str], flags: Flags) -> bool:
    """Whether the caches hold all of the host code and, if there are kernels, any one of them."""
    files = []
    for file in map(SourceFile.read, paths):  # One at a time, since the first usually settles it.
        if not file.unit(flags).is_cached():
            return False
        files.append(file)
    jobs = extension_of(build(name, files, flags, is_python_module=True)).jobs()
    kernels = [job for job in jobs if job.is_for_gpu]
    return not kernels or any(job.is_cached() for job in kernels)


def start(name: str, extension: _core.Extension, is_python_module: bool) -> ModuleType:
    last_name = name.rpartition(".")[2]
    if is_python_module and not extension.defines_a_module(last_name):
        raise CompileError(
            f"no source of {name} has a PYBIND11_MODULE; add one, or pass is_python_module=False"
        )
    module = ModuleType(name)
    module.__spec__ = ModuleSpec(name, None)
    setattr(module, EXTENSION_ATTRIBUTE, extension)
    extension.start()
    if is_python_module:
        extension.fill_module(module, last_name)
    return module


def _is_free_to_import(name: str) -> bool:
    """Whether the name would hide no other module."""
    if name in sys.modules:
        return hasattr(sys.modules[name], EXTENSION_ATTRIBUTE)
    found = PathFinder.find_spec(name)
    return found is None or found.origin is None  # A folder of sources may have that name.
