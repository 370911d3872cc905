"""Runs DeepSpeed's torch.compile functions (Muon, MoE gating) eagerly if there is no compiler."""

import functools
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from ds_jit import _core
from ds_jit._hook import patching, toolchain
from ds_jit.deepspeed.accelerator import supported_accelerator

_warned = False


def guard_compiled_functions(_: ModuleType) -> None:
    """Wraps the compiled functions in every DeepSpeed module, since modules import them by name."""
    accelerator = supported_accelerator()
    if not accelerator or not (_missing(on_gpu=False) or _missing(on_gpu=accelerator == "cuda")):
        return
    modules = [
        module for name, module in list(sys.modules.items()) if name.startswith("deepspeed.")
    ]
    for module in modules:
        for name, value in list(getattr(module, "__dict__", {}).items()):
            if _is_compiled_by_deepspeed(value):
                patching.replace(module, name, _guarded(value))


def _is_compiled_by_deepspeed(value: object) -> bool:
    return (
        type(value) is FunctionType
        and hasattr(value, "_torchdynamo_orig_callable")
        and not hasattr(value, "_torchdynamo_disable")
        and value.__module__.startswith("deepspeed.")
    )


@functools.cache
def _guarded(compiled: Any) -> Callable[..., Any]:
    eager = compiled._torchdynamo_orig_callable

    # Decided beforehand: a call that fails half way may already have changed a tensor.
    @functools.wraps(eager)
    def call(*args: Any, **kwargs: Any) -> Any:
        on_gpu = any(getattr(value, "is_cuda", False) for value in (*args, *kwargs.values()))
        missing = _missing(on_gpu=on_gpu)
        if missing and not _warned:
            _warn(missing)
        return (eager if missing else compiled)(*args, **kwargs)

    return call


@functools.cache
def _missing(on_gpu: bool) -> str:
    return ", ".join(toolchain.missing_for_triton() if on_gpu else toolchain.missing_for_inductor())


def _warn(missing: str) -> None:
    global _warned
    _warned = True
    _core.log_warning(
        f"torch.compile needs {missing}, so DeepSpeed's Muon and MoE functions run eagerly. "
        "That is slower, and otherwise the same."
    )
