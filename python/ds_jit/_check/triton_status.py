"""Finds out, for the commands, whether Triton works here and who builds its modules."""

import tempfile
from importlib.util import find_spec
from typing import Any

from ds_jit import _machine
from ds_jit._environment import temporary_variable
from ds_jit._hook import toolchain


def status() -> dict[str, Any]:
    """Gives the `builder`, or else the `reason` why it does not work."""
    if find_spec("triton") is None:
        return {"builder": None, "reason": "Triton is not installed"}
    if reason := _machine.why_no_gpu():
        return {"builder": None, "reason": reason}
    # A module in Triton's cache would not show whether the next one can be built.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty:
        try:
            with temporary_variable("TRITON_CACHE_DIR", empty):
                from triton.runtime import driver

                module = getattr(driver, "active", driver).utils.load_binary.__self__
        except Exception as error:
            return {"builder": None, "reason": f"{type(error).__name__}: {error}"}
    return {"builder": "Triton" if hasattr(module, "__file__") else "ds_jit", "reason": None}


def status_of_compile_on_cpu() -> dict[str, Any]:
    """Likewise for the kernels that torch.compile writes for the CPU."""
    if not toolchain.missing_for_inductor():
        return {"builder": "torch", "reason": None}
    reason = _machine.why_no_compiler("cpu")
    return {"builder": None if reason else "ds_jit", "reason": reason}
