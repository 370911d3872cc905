"""Lets DeepSpeed do without Triton where it is installed but cannot work."""

import contextlib
import os
import sys
from collections.abc import Callable
from types import ModuleType

from ds_jit import _core
from ds_jit.deepspeed import fork_safety, patching, toolchain
from ds_jit.deepspeed.accelerator import supported_accelerator
from ds_jit.deepspeed.environment import temporary_variable


def run_or_skip(import_layers: Callable[[], None]) -> None:
    """Imports DeepSpeed's layers, and imports them again without Triton if that fails.

    Importing the Triton layers writes under HOME, runs `df`, and may start a driver.
    """
    deepspeed = sys.modules["deepspeed"]
    if not (vars(deepspeed).get("HAS_TRITON") and supported_accelerator()):
        import_layers()
        return
    with fork_safety.without_asking_the_gpu_about_triton(), _failing_quietly():
        try:
            import_layers()
            return
        except Exception as error:
            _note(error)
    deepspeed.HAS_TRITON = False  # type: ignore[attr-defined]
    import_layers()


def check_driver(probe: ModuleType) -> None:
    """Marks Triton as absent if it cannot compile.

    Newer releases fall back to torch when Triton is absent, but do not notice that it lacks a
    compiler.
    """
    import torch

    if not probe._TRITON_AVAILABLE or torch.version.hip or not toolchain.missing_for_triton():
        return
    try:
        with _failing_quietly():  # Its cache may hold what it needs.
            probe.triton.runtime.driver.active.get_benchmarker()
    except Exception as error:
        _note(error)
        patching.replace(probe, "_TRITON_AVAILABLE", False)


def _failing_quietly() -> contextlib.AbstractContextManager[None]:
    """Hides the C compiler if Triton's build would fail, since it would print a page of errors."""
    if toolchain.missing_for_triton():
        return temporary_variable("CC", os.devnull)
    return contextlib.nullcontext()


def _note(error: Exception) -> None:
    _core.log_info(f"DeepSpeed runs without Triton, which fails here: {error!r}")
