"""Forecasts whether DeepSpeed could load an op by itself.

It looks only at files. DeepSpeed's own probes start compilers, print their errors, and may raise or
initialise CUDA.
"""

import os
import shlex
import shutil
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ds_jit import _installation


def why_deepspeed_cannot_load(builder: Any, accelerator: str) -> str | None:
    if _is_prebuilt(builder):
        return None
    if builder.name in _NEVER_BUILT:
        return _NEVER_BUILT[builder.name]
    missing = _missing_host_tools()
    if accelerator == "cuda" and _builds_with_nvcc(builder) and not _has_nvcc():
        missing.append("the CUDA toolkit (nvcc)")
    missing += _missing_libraries(builder.name)
    return f"to build it DeepSpeed needs {', '.join(missing)}" if missing else None


def is_hopeless(builder: Any) -> bool:
    return builder.name in _NEVER_BUILT or bool(_missing_host_tools())


_NEVER_BUILT = {
    "deepspeed_ccl_comm": "oneCCL is never built, since torch.distributed does its work",
    "sparse_attn": "DeepSpeed's own needs torch 1",
}


def _is_prebuilt(builder: Any) -> bool:
    installed = getattr(sys.modules.get("deepspeed.git_version_info"), "installed_ops", {})
    return bool(installed.get(builder.name))


def _missing_host_tools() -> list[str]:
    compiler = shlex.split(os.environ.get("CXX", "")) or ["cl" if os.name == "nt" else "c++"]
    present = {
        "a C++ compiler": shutil.which(compiler[0]),
        "ninja": shutil.which("ninja"),
        "Python's headers": Path(sysconfig.get_path("include"), "Python.h").exists(),
    }
    return [tool for tool, found in present.items() if not found]


def _builds_with_nvcc(builder: Any) -> bool:
    return any(cls.__name__ == "CUDAOpBuilder" for cls in type(builder).__mro__)


def _toolkit() -> Path:
    """The one that torch would pick."""
    nvcc = shutil.which("nvcc")
    named = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    return Path(nvcc).parent.parent if nvcc and not named else _installation.toolkit_folders()[0]


def _has_nvcc() -> bool:
    return shutil.which("nvcc", path=_toolkit() / "bin") is not None


def _has_header(name: str) -> bool:
    variables = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
    folders = [path for each in variables for path in os.environ.get(each, "").split(os.pathsep)]
    folders += [flag.removeprefix("-I") for flag in os.environ.get("CFLAGS", "").split()]
    folders += [f"{prefix}/include" for prefix in ("/usr", "/usr/local", sys.prefix, _toolkit())]
    return any(Path(folder, name).exists() for folder in folders if folder)


def _missing_libraries(op: str) -> list[str]:
    present = {}
    if op in ("async_io", "gds"):
        present["libaio's headers"] = _has_header("libaio.h")
    if op == "gds":
        present["cuFile's headers"] = _has_header("cufile.h")
    if op in ("cutlass_ops", "ragged_device_ops"):
        present["the deepspeed-kernels package"] = find_spec("dskernels") is not None
    if op == "evoformer_attn":
        packaged = any(find_spec(name) for name in ("cutlass_library", "cutlass"))
        present["CUTLASS (set CUTLASS_PATH)"] = packaged or "CUTLASS_PATH" in os.environ
    if op == "fp_quantizer":
        present["Triton"] = find_spec("triton") is not None
    return [library for library, found in present.items() if not found]
