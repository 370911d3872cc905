"""Runs a project's own build in a child process, and lends it the tools that it lacks."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ds_jit._errors import Error
from ds_jit._install import installer
from ds_jit._install.fetching import Project
from ds_jit._install.stand_ins import REFUSALS_VARIABLE

# By the name under which a project requires or imports each.
_NEEDS_ANOTHER_TOOL = {
    "cython": "Cython",
    "scikit-build": "CMake",
    "skbuild": "CMake",
    "scikit-build-core": "CMake",
    "py-build-cmake": "CMake",
    "meson-python": "Meson",
    "maturin": "Rust",
    "setuptools-rust": "Rust",
}
# A setup.py often imports these without declaring them.
_UNDECLARED_TOOLS = {
    "pkg_resources": "setuptools>=70.1,<81",
    **{name: name for name in ("numpy", "packaging", "psutil", "pybind11", "ninja")},
}
# The first three would each bring a second torch.
_NEVER_LENT = ("torch", "torchvision", "torchaudio", "setuptools")
_SETUPTOOLS = "setuptools>=70.1"  # From then on, it builds wheels by itself.
_LINES_OF_OUTPUT = 40


@dataclass(frozen=True)
class Setting:
    """The surroundings of a build."""

    prepare: str  # A module:function that the child calls first. Its result is the `record`.
    variables: Mapping[str, str]
    config_settings: Mapping[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Built:
    wheel: Path
    record: Any


def refusal(project: Project, reason: str) -> Error:
    return Error(
        f"cannot build {project.request.text}: {reason}. ds_jit builds only the C++ and CUDA "
        "extensions that a setup.py declares; install this project with pip and its own tools"
    )


def build(project: Project, setting: Setting, scratch: Path) -> Built:
    system = _build_system(project)
    declared = [need for need in map(Requirement, system["requires"]) if installer.applies(need)]
    if not any(project.folder.rglob("*.pyx")):  # Projects list Cython out of habit.
        declared = [need for need in declared if need.name.lower() != "cython"]
    for need in declared:
        _refuse_other_tool(project, need.name)
    # As with --no-build-isolation, any installed release serves.
    wanted = [str(need) for need in declared if _is_lent(need)]
    wanted += [] if installer.is_met(Requirement(_SETUPTOOLS)) else [_SETUPTOOLS]
    lent: list[str] = []
    while True:
        if wanted:
            options = [
                "--upgrade",
                "--target",
                scratch / "tools",
                *installer.keeping_torch(scratch),
            ]
            installer.run("install", *options, *wanted, what="the build's " + ", ".join(wanted))
            lent += wanted
        result, output = _attempt(project, system, setting, scratch)
        if "wheel" in result:
            return Built(scratch / "built" / result["wheel"], result["record"])
        module = result.get("missing_module", "")
        _refuse_other_tool(project, module)
        wanted = result.get("setup_requires", [])
        wanted += [_UNDECLARED_TOOLS[module]] if module in _UNDECLARED_TOOLS else []
        for need in map(Requirement, wanted):
            _refuse_other_tool(project, need.name)
        if not set(wanted) - set(lent):
            print(*output.splitlines()[-_LINES_OF_OUTPUT:], sep="\n", file=sys.stderr)
            remedy = f"install what provides {module}" if module else "its last output is above"
            raise Error(f"the build of {project.request.text} failed; {remedy}")


def _build_system(project: Project) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    file = project.folder / "pyproject.toml"
    try:
        document = tomllib.loads(file.read_text(encoding="utf-8")) if file.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise Error(f"the pyproject.toml of {project.request.text} is invalid: {error}") from None
    default = {"requires": [], "build-backend": "setuptools.build_meta:__legacy__"}
    return {**default, **document.get("build-system", {})}


def _refuse_other_tool(project: Project, name: str) -> None:
    if tool := _NEEDS_ANOTHER_TOOL.get(canonicalize_name(name)):
        raise refusal(project, f"it needs {tool}")


def _is_lent(need: Requirement) -> bool:
    is_wanted = canonicalize_name(need.name) not in _NEVER_LENT
    return is_wanted and installer.version_of(need.name) is None


def _attempt(
    project: Project, system: dict[str, Any], setting: Setting, scratch: Path
) -> tuple[dict[str, Any], str]:
    result, refusals = scratch / "result.json", scratch / "refusals.txt"
    result.write_text("{}")
    # An earlier build may have left libraries in the project's own build folder.
    (scratch / "build.cfg").write_text(
        f"[build]\nbuild_base = {str(scratch / 'build').replace('%', '%%')}\n", encoding="utf-8"
    )
    orders = {
        "folder": str(project.folder),
        "backend": system["build-backend"],
        "backend_path": system.get("backend-path", []),
        "hook": "build_editable" if project.request.is_editable else "build_wheel",
        "config_settings": {key: _plain(each) for key, each in setting.config_settings.items()},
        "prepare": setting.prepare,
        "output": str(scratch / "built"),
        "result": str(result),
    }
    inherited = [os.path.abspath(each) for each in _search_path(setting.variables)]
    variables = {
        **setting.variables,
        "PYTHONPATH": os.pathsep.join([str(scratch / "tools"), *inherited]),
        "DIST_EXTRA_CONFIG": str(scratch / "build.cfg"),
        REFUSALS_VARIABLE: str(refusals),
    }
    done = subprocess.run(
        [sys.executable, "-m", "ds_jit._install.backend", json.dumps(orders)],
        cwd=scratch,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    if refusals.exists():  # Even if the project went on without that part.
        raise refusal(project, refusals.read_text(encoding="utf-8").partition("\n")[0])
    return json.loads(result.read_text()), done.stdout


def _plain(values: Sequence[str]) -> str | Sequence[str]:
    return values[0] if len(values) == 1 else values


def _search_path(variables: Mapping[str, str]) -> list[str]:
    return list(filter(None, variables.get("PYTHONPATH", "").split(os.pathsep)))
