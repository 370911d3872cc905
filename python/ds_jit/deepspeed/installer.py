"""Builds DeepSpeed's pure-Python wheel and installs it, through the environment's own installer."""

import email
import os
import re
import shutil
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

from ds_jit._errors import Error, UnavailableError
from ds_jit.deepspeed.conflicts import is_within

_OLDEST = "0.14"


def requirement_for(version: str | None) -> str:
    """Takes "0.15.0", "v0.15.0", "==0.15.0", and "0.18", "0.18.x" or "0.18.*" for a series."""
    if version is None or version.strip().lower() == "latest":
        return f"deepspeed>={_OLDEST}"
    match = re.fullmatch(
        r"(?:deepspeed)?=*v?(\d+\.\d+)(?:\.(\d+)|\.[x*])?", version.strip().lower()
    )
    if not match:
        raise ValueError(f"'{version}' is not a version; give one such as 0.18.9, or 0.18")
    if is_within(match[1], "0", _OLDEST):
        raise ValueError(f"ds_jit supports DeepSpeed {_OLDEST} and later, not {version}")
    return f"deepspeed=={match[1]}.{match[2] or '*'}"


def build_wheel(requirement: str, scratch: Path) -> Path:
    # An isolated build would drop the shim from PYTHONPATH, so it brings its own setuptools.
    _install("--no-deps", "--target", scratch / "tools", "setuptools>=70.1")
    env = {name: value for name, value in os.environ.items() if not name.startswith("DS_")}
    env["DS_BUILD_OPS"] = "0"  # The default on Windows is to build every op.
    env["PYTHONPATH"] = f"{Path(__file__).with_name('build_shim')}{os.pathsep}{scratch / 'tools'}"
    env["PIP_USE_PEP517"] = "1"  # Or an older pip runs setup.py itself, past the shim.
    env["_DS_JIT_WHEEL_DIR"] = str(scratch)
    options = ("--no-deps", "--no-build-isolation", "--no-cache-dir", "--no-binary", "deepspeed")
    _install(*options, "--target", scratch / "discarded", requirement, env=env)
    for wheel in scratch.glob("deepspeed-*.whl"):
        return wheel
    raise Error("the installer took a ready-made wheel; allow it to build DeepSpeed from source")


def install_wheel(wheel: Path, torch_version: str | None) -> None:
    """Installs the wheel and its dependencies, except torch, whose build the user must choose."""
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
        declared = email.message_from_bytes(archive.read(name)).get_all("Requires-Dist", [])
    needs = [
        need for need in declared if "extra ==" not in need and not re.match(r"torch\b(?!-)", need)
    ]
    # DeepSpeed imports setuptools without declaring it, and uv's environments have none.
    # torch 2.1 imports a part of it that release 70 dropped.
    _install(*needs, "setuptools<70" if is_within(torch_version, "0", "2.2") else "setuptools")
    # Also over a build of the same version, which may have been made for another torch.
    _install("--no-deps", "--force-reinstall", wheel)


def _install(*arguments: object, env: dict[str, str] | None = None) -> None:
    command = [*_install_command(), "--quiet", *map(str, arguments)]
    if subprocess.run(command, env=env, stdout=sys.stderr, check=False).returncode != 0:
        raise Error(f"could not install {arguments[-1]}; the installer's message is above")


def _install_command() -> list[str]:
    if find_spec("pip"):
        return [sys.executable, "-m", "pip", "install"]
    if uv := os.environ.get("UV") or shutil.which("uv"):  # `uv run` sets the variable.
        return [uv, "pip", "install", "--python", sys.executable]
    raise UnavailableError("this environment has no pip, and uv is not on the PATH; install one")
