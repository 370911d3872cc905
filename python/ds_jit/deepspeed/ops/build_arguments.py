"""Asks one of DeepSpeed's builders what it would give to torch's `load`, without running nvcc."""

import contextlib
import copy
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ds_jit import _core
from ds_jit.deepspeed.conflicts import is_within
from ds_jit.deepspeed.ops.known_ops import IGNORE_CUBLAS_ERRORS

# DeepSpeed adds these once it has asked nvcc whether bfloat16 is there.
_BFLOAT16 = [
    "-DBF16_AVAILABLE",
    "-U__CUDA_NO_BFLOAT16_OPERATORS__",
    "-U__CUDA_NO_BFLOAT162_OPERATORS__",
    "-U__CUDA_NO_BFLOAT16_CONVERSIONS__",
]

# This macro removes barriers, so that a warp may read its neighbours' sums before they are written.
_RACES = "-D__STOCHASTIC_MODE__"

_OWN_HEADERS = Path(__file__).with_name("include")
_MORE_NVCC_FLAGS = {"inference_core_ops": ["-include", "as_for_ada.h"]}

_CUDA_OF_EXTENSIONS = (12, 4)
_answering = threading.RLock()


def arguments_of(builder: Any) -> dict[str, Any]:
    builder = copy.copy(builder)
    builder.compute_capability_args = list  # It runs nvcc, and ds_jit chooses the target itself.
    is_cuda = hasattr(builder, "nvcc_args")
    bfloat16 = _BFLOAT16 if is_cuda and _can_compile_bfloat16() else []
    checks_cublas = builder.name in IGNORE_CUBLAS_ERRORS
    common = [*bfloat16, *(["-include", "checked_cublas.h"] if checks_cublas else [])]
    with _answering_for_nvcc(type(builder)):
        return {
            "sources": _paths(builder, builder.sources()),
            "extra_include_paths": [*_paths(builder, builder.include_paths()), str(_OWN_HEADERS)],
            "extra_cflags": [*builder.cxx_args(), *common],
            "extra_cuda_cflags": [*_nvcc_flags(builder), *common] if is_cuda else [],
            "extra_ldflags": builder.extra_ldflags(),
        }


def _nvcc_flags(builder: Any) -> list[str]:
    kept = [flag for flag in builder.nvcc_args() if flag != _RACES]
    return [*kept, *_MORE_NVCC_FLAGS.get(builder.name, [])]


def _can_compile_bfloat16() -> bool:
    """Before 12.2, CUDA's headers have it only from sm_80 on, and every kernel would fail."""
    import torch

    has_started = torch.cuda.is_initialized()  # type: ignore[no-untyped-call]
    may_lack_it = is_within(torch.version.cuda, "0", "12.2") and _core.settings()["may_compile"]
    return not (has_started and may_lack_it and torch.cuda.get_device_capability()[0] < 8)


def _paths(builder: Any, relative: list[str]) -> list[str]:
    return [builder.deepspeed_src_path(path) for path in relative if path]


@contextlib.contextmanager
def _answering_for_nvcc(builder_class: type) -> Iterator[None]:
    """Older releases choose the C++ standard by nvcc's version."""
    name = "installed_cuda_version"
    modules = {sys.modules[cls.__module__] for cls in builder_class.__mro__}
    with _answering:
        originals = {module: vars(module)[name] for module in modules if name in vars(module)}
        for module in originals:
            setattr(module, name, lambda *_, **__: _CUDA_OF_EXTENSIONS)
        try:
            yield
        finally:
            for module, original in originals.items():
                setattr(module, name, original)
