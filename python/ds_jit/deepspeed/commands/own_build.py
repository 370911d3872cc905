"""Runs in the process that builds DeepSpeed's wheel for `ds-jit install-deepspeed`.

DeepSpeed's setup.py starts nvcc if torch sees a GPU, and bash, git and a C compiler in any case.
It copes with having no torch, and with commands that fail, but not with ones that cannot start.
"""

import os
import subprocess
import sys
from typing import Any


class _CommandNotFound(subprocess.Popen):  # type: ignore[type-arg]
    def __init__(self, *_: Any, **options: Any) -> None:
        exit_as_a_shell_would = [sys.executable, "-I", "-S", "-c", "raise SystemExit(127)"]
        super().__init__(exit_as_a_shell_would, **{**options, "shell": False})


def prepare() -> None:
    sys.modules["torch"] = None  # type: ignore[assignment]
    subprocess.Popen = _CommandNotFound  # type: ignore[misc]
    if os.name == "nt":
        _add_windows_scripts()


def _add_windows_scripts() -> None:
    """Creates the .bat scripts that setup.py lists on Windows and that the sdist lacks."""
    for name, script in (("deepspeed", "ds"), ("ds_report", "ds_report")):
        with open(f"bin/{name}.bat", "w") as batch:
            print(f'@python "%~dp0{script}" %*', file=batch)
