"""Finds out for `ds-jit report` which patches do not fit the installed DeepSpeed.

It imports DeepSpeed in a process of its own, because that import prints, and may crash or hang.
"""

import contextlib
import importlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from ds_jit._hook import skipped
from ds_jit.deepspeed.patches import PATCHES

_TIME_LIMIT_SECONDS = 300


def probe() -> dict[str, Any]:
    """Gives the patches that were `skipped`, and the `reason` if not all could be tried."""
    with tempfile.TemporaryDirectory() as folder:
        findings = Path(folder, "findings.json")
        try:
            child = subprocess.run(
                [sys.executable, "-m", __name__, findings],
                cwd=folder,  # Otherwise `-m` would import from the user's working directory.
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=_TIME_LIMIT_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return untried(f"importing DeepSpeed takes more than {_TIME_LIMIT_SECONDS} s")
        if not findings.exists():
            return untried(f"importing DeepSpeed ends the process with status {child.returncode}")
        return dict(json.loads(findings.read_text()))


def untried(reason: str) -> dict[str, Any]:
    return {"skipped": [], "reason": reason}


def try_patches() -> dict[str, Any]:
    try:
        importlib.import_module("deepspeed")
    except Exception as error:
        reason = f"DeepSpeed cannot be imported ({type(error).__name__}: {error})"
        return {"skipped": skipped.so_far(), "reason": reason}

    # Errors here are DeepSpeed's own, such as a missing optional package. The hook records its own.
    for patch in PATCHES:
        # A patch with no needs asks only that its module exists, and some take seconds to import.
        if patch.needs and patch.module.startswith("deepspeed."):
            with contextlib.suppress(Exception):
                importlib.import_module(patch.module)
    with contextlib.suppress(Exception):  # Some misfits show only when a builder is asked.
        for builder in sys.modules["deepspeed.ops.op_builder.all_ops"].ALL_OPS.values():
            builder.is_compatible()
    return {"skipped": skipped.so_far(), "reason": None}


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(try_patches()))
