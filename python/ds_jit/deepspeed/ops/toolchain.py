"""Forecasts whether DeepSpeed could build an op here.

It looks only at files. DeepSpeed's own probes start compilers, print their errors, and may raise or
initialise CUDA.
"""

import importlib
import os
import re
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ds_jit import _installation
from ds_jit._hook.toolchain import absent, missing_host_tools
from ds_jit.deepspeed import release

_NEVER_BUILT = {
    "deepspeed_ccl_comm": "oneCCL is never built, since torch.distributed does its work",
    "sparse_attn": "DeepSpeed's own version needs torch 1",
}


def why_deepspeed_cannot_load(builder: Any, accelerator: str) -> str | None:
    if _is_prebuilt(builder.name, accelerator):
        return _why_prebuilt_is_refused()
    if builder.name in _NEVER_BUILT:
        return _NEVER_BUILT[builder.name]
    missing = missing_host_tools()
    if accelerator == "cuda" and _builds_with_nvcc(builder):
        missing += _missing_toolkit()
    missing += _missing_libraries(builder.name)
    return f"to build it DeepSpeed needs {', '.join(missing)}" if missing else None


def is_hopeless(builder: Any, accelerator: str) -> bool:
    """Whether it is certain, and not only forecast, that DeepSpeed cannot load this op."""
    return (
        builder.name in _NEVER_BUILT
        or _is_prebuilt(builder.name, accelerator)
        or bool(missing_host_tools())
    )


def has_usable_prebuilt(op: str, accelerator: str) -> bool:
    return _is_prebuilt(op, accelerator) and not _why_prebuilt_is_refused()


def _installed(fact: str) -> Any:
    """Reads what DeepSpeed recorded at build time. Guessing could refuse an op that would load."""
    return getattr(importlib.import_module("deepspeed.git_version_info"), fact)


def _is_prebuilt(op: str, accelerator: str) -> bool:
    if not _installed("installed_ops").get(op):
        return False
    return release.is_before("0.14.1") or bool(_installed("accelerator_name") == accelerator)


def _why_prebuilt_is_refused() -> str | None:
    import torch

    built_for = _installed("torch_info")["version"]
    if torch.__version__.startswith(f"{built_for}."):
        return None
    return f"DeepSpeed's prebuilt one is for torch {built_for}; run `ds-jit install-deepspeed`"


def _builds_with_nvcc(builder: Any) -> bool:
    return any(cls.__name__ == "CUDAOpBuilder" for cls in type(builder).__mro__)


def _toolkit() -> Path:
    """The CUDA toolkit that torch would pick."""
    nvcc = shutil.which("nvcc")
    named = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    return Path(nvcc).parent.parent if nvcc and not named else _installation.toolkit_folders()[0]


def _missing_toolkit() -> list[str]:
    import torch

    if not shutil.which("nvcc", path=_toolkit() / "bin"):
        return ["the CUDA toolkit (nvcc)"]
    header = _toolkit() / "include/cuda.h"
    text = header.read_bytes() if header.is_file() else b""
    found = re.search(rb"#define CUDA_VERSION (\d+)\d{3}", text)
    needed = (torch.version.cuda or "").partition(".")[0]
    if found and found[1].decode() != needed and os.environ.get("DS_SKIP_CUDA_CHECK") != "1":
        return [f"a CUDA {needed} toolkit to match torch, not CUDA {found[1].decode()}"]
    return []


def _has_header(name: str) -> bool:
    variables = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
    folders = [path for each in variables for path in os.environ.get(each, "").split(os.pathsep)]
    folders += [flag.removeprefix("-I") for flag in os.environ.get("CFLAGS", "").split()]
    folders += [f"{prefix}/include" for prefix in ("/usr", "/usr/local", sys.prefix, _toolkit())]
    return any(Path(folder, name).exists() for folder in folders if folder)


def _missing_libraries(op: str) -> list[str]:
    present: dict[str, object] = {}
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
    return absent(present)
