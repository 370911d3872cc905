"""What installing DeepSpeed takes that other packages do not: it is built without its ops."""

import os
import re
from pathlib import Path

from packaging.requirements import Requirement

from ds_jit._install import building, fetching, installer, installing
from ds_jit._install.packages import Package
from ds_jit._install.wheels import Wheel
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


def make(requirement: str, scratch: Path) -> Package:
    variables = {name: value for name, value in os.environ.items() if not name.startswith("DS_")}
    variables["DS_BUILD_OPS"] = "0"  # The default on Windows is to build every op.
    variables["DS_JIT_DISABLE"] = "1"
    setting = building.Setting("ds_jit.deepspeed.commands.own_build:prepare", variables)
    project = fetching.fetch(fetching.Request(requirement), scratch)
    return Package(Wheel(building.build(project, setting, scratch).wheel, scratch))


def needs_of(package: Package) -> list[Requirement]:
    # DeepSpeed imports setuptools without declaring it, and uv's environments have none.
    # torch 2.1 imports a part of it that release 70 dropped.
    is_old = is_within(installer.version_of("torch"), "0", "2.2")
    return [
        *installing.needs_of([package]),
        Requirement("setuptools<70" if is_old else "setuptools"),
    ]
