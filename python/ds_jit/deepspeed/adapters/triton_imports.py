"""Lets DeepSpeed do without Triton where importing its Triton layers fails."""

import sys
from collections.abc import Callable

from ds_jit import _core
from ds_jit.deepspeed.accelerator import supported_accelerator
from ds_jit.deepspeed.adapters import fork_safety


def run_or_skip(import_layers: Callable[[], None]) -> None:
    """Imports DeepSpeed's layers, and imports them again without Triton if that fails.

    Importing the Triton layers writes under HOME, runs `df`, and may start a driver.
    """
    deepspeed = sys.modules["deepspeed"]
    if not (vars(deepspeed).get("HAS_TRITON") and supported_accelerator()):
        import_layers()
        return
    with fork_safety.without_asking_the_gpu_about_triton():
        try:
            import_layers()
            return
        except Exception as error:
            _core.log_info(f"DeepSpeed runs without Triton, which fails here: {error!r}")
    deepspeed.HAS_TRITON = False  # type: ignore[attr-defined]
    import_layers()
