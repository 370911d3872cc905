"""Runs in the process that builds DeepSpeed's wheel for `ds-jit install-deepspeed`.

DeepSpeed's setup.py starts nvcc if torch sees a GPU, and bash, git and a C compiler in any case.
It copes with having no torch, and with commands that fail, but not with ones that cannot start.
"""

import os
import shutil
import subprocess
import sys
from typing import Any


class CommandNotFound(subprocess.Popen):  # type: ignore[type-arg]
    def __init__(self, *_: Any, **options: Any) -> None:
        exit_as_a_shell_would = [sys.executable, "-I", "-S", "-c", "raise SystemExit(127)"]
        super().__init__(exit_as_a_shell_would, **{**options, "shell": False})


def keep_the_wheel(destination: str) -> None:
    """Copies the built wheel to `destination`, since uv has no command that would keep it."""
    from setuptools import build_meta

    build_wheel = build_meta.__legacy__.build_wheel

    def build_and_copy(wheel_directory: str, *args: Any, **kwargs: Any) -> str:
        name: str = build_wheel(wheel_directory, *args, **kwargs)
        shutil.copy(os.path.join(wheel_directory, name), destination)
        return name

    build_meta.__legacy__.build_wheel = build_meta.build_wheel = build_and_copy


def add_windows_scripts() -> None:
    """Creates the .bat scripts that setup.py lists on Windows and that the sdist lacks."""
    for name, script in (("deepspeed", "ds"), ("ds_report", "ds_report")):
        with open(f"bin/{name}.bat", "w") as batch:
            print(f'@python "%~dp0{script}" %*', file=batch)


if os.path.isfile("PKG-INFO") and os.path.isdir("op_builder"):  # Not the installer's own process.
    sys.modules["torch"] = None  # type: ignore[assignment]
    subprocess.Popen = CommandNotFound  # type: ignore[misc]
    keep_the_wheel(os.environ["_DS_JIT_WHEEL_DIR"])
    if os.name == "nt":
        add_windows_scripts()
