"""Runs the environment's own installer, pip or else uv, with the index that it is set up for."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from packaging.requirements import Requirement

from ds_jit._errors import Error, UnavailableError


def command(verb: str, *arguments: object) -> list[str]:
    words = ["--quiet", *map(str, arguments)]
    if find_spec("pip"):
        confirmed = ["--yes"] if verb == "uninstall" else []
        return [sys.executable, "-m", "pip", verb, *confirmed, *words]
    if uv := os.environ.get("UV") or shutil.which("uv"):  # `uv run` sets the variable.
        return [uv, "pip", verb, "--python", sys.executable, *words]
    raise UnavailableError("this environment has no pip, and uv is not on the PATH; install one")


def run(
    verb: str,
    *arguments: object,
    what: str,
    variables: Mapping[str, str] | None = None,
    is_shielded: bool = False,
) -> None:
    """Ctrl-C does not reach an installer that `is_shielded`, which would leave half of its work."""
    done = subprocess.run(
        command(verb, *arguments),
        env={**os.environ, **(variables or {})},
        stdout=sys.stderr,
        start_new_session=is_shielded,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0) if is_shielded else 0,
        check=False,
    )
    if done.returncode != 0:
        raise Error(f"could not {verb} {what}; the installer's message is above")


def version_of(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def applies(need: Requirement, extras: frozenset[str] = frozenset()) -> bool:
    return not need.marker or any(need.marker.evaluate({"extra": e}) for e in {"", *extras})


def is_met(need: Requirement) -> bool:
    version = version_of(need.name)
    return version is not None and need.specifier.contains(version, prereleases=True)


def keeping_torch(scratch: Path) -> list[str]:
    """The options that hold torch, and what it pins, to the installed releases."""
    if (version := version_of("torch")) is None:
        return []
    needs = filter(applies, map(Requirement, metadata.requires("torch") or ()))
    lines = [f"torch=={version}", *(f"{n.name}{n.specifier}" for n in needs if is_met(n))]
    file = scratch / "constraints.txt"
    file.write_text("\n".join(lines))
    return ["--constraint", file.as_uri()]  # uv splits a path at its spaces.
