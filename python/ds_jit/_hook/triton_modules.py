"""Builds Triton's C modules (its driver, and before 3.7 its launchers) where Triton cannot."""

import ctypes
import functools
import inspect
import os
import subprocess
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from ds_jit import _core
from ds_jit._errors import CompileError, Error
from ds_jit._hook import c_module, patching, toolchain
from ds_jit._hook.skipped import MisfitError

_BUILDERS = ("compile_module_from_src", "compile_module_from_file")
_DRIVER = "libcuda.so.1"


class _Globals:
    """A function's module. Before Triton 3.4, nothing else leads to that of a backend."""

    def __init__(self, function: Any) -> None:
        self.__dict__ = function.__globals__


def patch(_: ModuleType) -> None:
    backends = getattr(sys.modules.get("triton.backends"), "backends", {})  # None before 3.0.
    if backend := backends.get("nvidia"):
        mend = _lend_headers if os.name == "nt" else _stand_behind
        mend(sys.modules["triton.runtime.build"], _Globals(backend.driver.__init__))


def _stand_behind(build: Any, driver: Any) -> None:
    """Triton always tries first, since no forecast knows all that a compiler can find."""
    if not vars(driver).keys() & _BUILDERS:
        raise MisfitError(f"its NVIDIA driver has no {' or '.join(_BUILDERS)}")
    for owner in build, driver:
        for name in vars(owner).keys() & _BUILDERS:
            patching.replace(owner, name, _with_fallback(getattr(owner, name), driver))
    patching.replace(driver, "libcuda_dirs", _not_needing_ldconfig(driver.libcuda_dirs))
    quiet = {**vars(subprocess), "check_call": _run_compiler}
    patching.replace(build, "subprocess", SimpleNamespace(**quiet))


def _with_fallback(original: Callable[..., ModuleType], driver: Any) -> Callable[..., ModuleType]:
    @functools.wraps(original)
    def compile_module(*args: Any, **kwargs: Any) -> ModuleType:
        given = inspect.signature(original).bind(*args, **kwargs).arguments
        try:
            return original(*args, **kwargs)
        except Exception as error:
            _core.log_info(f"building {given.get('name')}, since Triton cannot: {error}")
            try:
                return _import(given, driver)
            except (Error, OSError, LookupError, ValueError) as reason:
                _add_to_message(error, f"ds_jit cannot build it either: {reason}")
            raise

    return compile_module


def _import(given: dict[str, Any], driver: Any) -> ModuleType:
    path = Path(given.get("src_path", "source.c"))
    if path.suffix != ".c" or given.get("language", "c") != "c":
        raise CompileError("it builds only Triton's modules in C; install a C++ compiler")
    if "include_dir" in vars(driver):  # Before 3.4, these are no arguments.
        given = {"include_dirs": driver.include_dir, "libraries": driver.libraries, **given}
    libraries = list(map(_file_of, given.get("libraries") or ()))
    if _DRIVER in libraries and not _can_load(_DRIVER):  # No compiler would help.
        raise ImportError(
            f"Triton needs NVIDIA's driver, and {_DRIVER} cannot be loaded; install the driver, "
            "or start the container with access to the GPU"
        ) from None
    return c_module.import_source(
        given["name"],
        given["src"] if "src" in given else path.read_text(encoding="utf-8"),
        folders=given.get("include_dirs") or (),
        libraries=libraries,
        options=given.get("ccflags") or (),
    )


def _file_of(library: str) -> str:
    """Machines without the toolkit often have the driver under its versioned name alone."""
    if library == "cuda":
        return _DRIVER
    return library if ".so" in library else f"lib{library}.so"


def _not_needing_ldconfig(find_folders: Callable[[], list[str]]) -> Callable[[], list[str]]:
    """Only a linker needs the driver's folder, which Triton may not find where the loader does."""

    @functools.wraps(find_folders)
    def libcuda_dirs() -> list[str]:
        try:
            return find_folders()
        except (AssertionError, OSError, subprocess.CalledProcessError):
            if not _can_load(_DRIVER):
                raise
        return []

    return libcuda_dirs


def _can_load(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def _run_compiler(command: list[str], **options: Any) -> int:
    """A compiler's page of errors is shown only if ds_jit fails too."""
    done = subprocess.run(command, **options, stderr=subprocess.PIPE, errors="replace", check=False)
    try:
        done.check_returncode()
    except subprocess.CalledProcessError as error:
        _add_to_message(error, done.stderr)
        raise
    sys.stderr.write(done.stderr)
    return 0


def _add_to_message(error: Exception, text: str) -> None:
    """Python 3.10 has no notes, and torch.compile shows only an error's text."""
    if isinstance(error, subprocess.CalledProcessError):
        error.cmd = f"{error.cmd}\n{text}"
    elif isinstance(error, OSError) and error.strerror:
        error.strerror += f"\n{text}"
    else:
        error.args = (f"{error}\n{text}",)
        if isinstance(error, ImportError):
            error.msg = error.args[0]


def _lend_headers(build: Any, driver: Any) -> None:
    """triton-windows has a compiler and its import libraries, but an embedded Python no headers."""
    if toolchain.has_python_headers():
        return
    original = build._build

    @functools.wraps(original)
    def build_with_headers(*args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(original).bind(*args, **kwargs).arguments
        folders = [*given["include_dirs"], str(c_module.PYTHON_HEADERS)]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Failed to find Python libs")
            return original(**{**given, "include_dirs": folders})

    for owner in build, driver:
        if "_build" in vars(owner):
            patching.replace(owner, "_build", build_with_headers)
