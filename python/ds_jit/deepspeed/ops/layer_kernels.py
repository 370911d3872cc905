"""Compiles the twenty kernels of a transformer layer in parallel, when the first layer is made."""

import contextlib
import functools
import re
from types import ModuleType
from typing import Any

from ds_jit import _core
from ds_jit._errors import Error
from ds_jit.cpp_extension import _build
from ds_jit.cpp_extension._compile import compile_kernels
from ds_jit.deepspeed.ops.source_guards import Function, wrap

# The softmax kernels wait for their launch, since the sequence length chooses among dozens.
_OF_EVERY_LAYER = (
    r"(dropout(_grad)?_kernel|fused_bias_\w+|LayerNormBackward\w+|\w+_0213|d_gelu_func"
    r"|fused_add2_kernel|column_sum_reduce)[<(]"
)
_IS_HALF = {"create_transformer_layer_fp32": False, "create_transformer_layer_fp16": True}


def compile_with_first_layer(op: ModuleType) -> None:
    for name, is_half in _IS_HALF.items():
        wrap(op, name, functools.partial(_create, op, is_half))


def _create(op: ModuleType, is_half: bool, create: Function, *arguments: Any) -> Any:
    _compile(op, is_half)
    return create(*arguments)


@functools.cache
def _compile(op: ModuleType, is_half: bool) -> None:
    jobs = [
        job
        for job in _build.extension_of(op).jobs()
        if re.match(_OF_EVERY_LAYER, job.kernel) and ("__half" in job.kernel) == is_half
    ]
    # A prewarmed machine must not compile, though its pack may have only the kernels that ran.
    if _core.settings()["directory"] and not any(job.is_cached() for job in jobs):
        with contextlib.suppress(Error):  # A kernel that is really needed raises at its launch.
            compile_kernels(jobs)
