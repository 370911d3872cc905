"""Finds out why an op does not work here, without starting the CUDA driver or a compiler."""

import os
import shlex
import stat
import sys
from importlib.util import find_spec
from pathlib import Path

from ds_jit import _core, _installation
from ds_jit._errors import UnavailableError

NO_TORCH = "torch is not installed; run `pip install torch`"

# The ops that use one of NVIDIA's libraries instead of kernels, and how to find it.
_CUDA_LIBRARIES = {"gds": _installation.cufile_library}


def backends_of(op: str) -> list[str]:
    if op in _CUDA_LIBRARIES:
        return ["cuda"]
    return [backend for backend in ("cpu", "cuda") if _core.op_kernels(op, backend)] or ["cpu"]


def why_unavailable(op: str, backend: str) -> str | None:
    if find_spec("torch") is None:
        return NO_TORCH
    if backend == "cuda" and (reason := why_no_gpu()):
        return reason
    return why_no_code(op, backend)


def why_no_gpu() -> str | None:
    if find_spec("torch") is None:
        return NO_TORCH
    import torch

    if torch.version.hip:
        return "this is torch for ROCm, and ds_jit's GPU kernels are for NVIDIA"
    if not torch.version.cuda:
        return f"torch {torch.__version__} is a CPU-only build; install a CUDA build of torch"
    try:
        _core.driver_version()
    except UnavailableError as error:
        return str(error)
    # Unlike is_available(), this asks NVML, so a child forked afterwards can still use CUDA.
    if torch.cuda.device_count() == 0:
        return "torch sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES"
    return None


def why_no_code(op: str, backend: str) -> str | None:
    """Says why the op's code is unavailable. A prewarmed cache is as good as a compiler."""
    if op in _CUDA_LIBRARIES:
        return _why_no_library(op)
    reason = why_no_compiler(backend) if _core.op_kernels(op, backend) else None
    return None if reason is None or _core.op_is_cached(op, backend) else reason


def _why_no_library(op: str) -> str | None:
    try:
        _CUDA_LIBRARIES[op]()
    except UnavailableError as error:
        return str(error)
    return None


def why_no_compiler(backend: str) -> str | None:
    if not _core.settings()["may_compile"]:
        return f"DS_JIT_COMPILE=never, and no cache holds this op; run `{prewarm_command()}`"
    if backend == "cpu":
        return _why_cannot_run(_installation.clang_executable())
    libraries = _core.nvrtc_libraries()
    if any(library.is_file() for library in libraries):
        return _why_cannot_run(_installation.nvrtc_executable())
    if libraries:
        return f"there is no file {libraries[0]}; correct or unset DS_JIT_NVRTC"
    return "found no NVRTC; run `pip install 'ds-jit[nvrtc]'`, or set DS_JIT_NVRTC to its path"


def prewarm_command(options: str = "") -> str:
    """It names the pack to write, since it may be run where this process's variables are unset."""
    pack = _pack_to_mend()
    output = f"--output {quoted(str(pack.absolute()))}" if pack else ""
    return " ".join(filter(None, ["ds-jit prewarm", options, output]))


def quoted(word: str) -> str:
    return f'"{word}"' if os.name == "nt" else shlex.quote(word)


def _pack_to_mend() -> Path | None:
    """None if only the default directory is in use, where prewarm writes anyway."""
    settings = _core.settings()
    layers = settings["read_only"]
    if settings["directory"] and _core.setting("DS_JIT_CACHE_DIR"):
        layers.append(settings["directory"])
    if not layers:
        return None
    layer = min(layers, key=lambda each: not os.path.isfile(each))
    is_pack = os.path.isfile(layer) or (layer.suffix == ".db" and not os.path.isdir(layer))
    return layer if is_pack else layer / "kernels.db"


def _why_cannot_run(executable: Path) -> str | None:
    try:
        is_file = stat.S_ISREG(executable.stat().st_mode)
    except (FileNotFoundError, NotADirectoryError):
        is_file = False
    except OSError as error:
        return f"cannot reach the compiler {executable}: {error.strerror}"
    if not is_file:
        return f"the compiler {executable} is missing; reinstall ds-jit"
    if os.access(executable, os.X_OK):
        return None
    if sys.platform == "linux" and os.statvfs(executable).f_flag & os.ST_NOEXEC:
        return (
            f"the compiler {executable} is on a file system that is mounted noexec; "
            "remount it with exec, or install ds-jit on another"
        )
    command = shlex.join(["chmod", "a+x", str(executable)])
    return f"the compiler lacks execute permission; run `{command}`"
