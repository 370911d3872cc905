import argparse
import os
import platform
import stat
from importlib import metadata
from pathlib import Path
from typing import Any

import ds_jit
from ds_jit import _core, _machine
from ds_jit._cli import enable
from ds_jit._cli.command import Commands, Outcome, add_command, readable_size, table
from ds_jit.deepspeed import is_disabled
from ds_jit.deepspeed.conflicts import conflicts

_HOOK_STATES = {
    "enabled": "on in every process of this environment",
    "import": "on after `import ds_jit`; `ds-jit enable` turns it on in every process",
    "disabled": "off (DS_JIT_DISABLE)",
}


def add_commands(commands: Commands) -> None:
    add_command(commands, "report", report)


def report(_: argparse.Namespace) -> Outcome:
    """Say what was found, and which ops work here."""
    found = survey()
    ops = [
        (op["name"], op["device"], f"no: {op['reason']}" if op["reason"] else "works")
        for op in found["ops"]
    ]
    return Outcome(found, f"{describe_machine(found)}\n\n{table(ops)}")


def survey() -> dict[str, Any]:
    why_no_gpu = _machine.why_no_gpu()
    versions = installed_versions()
    return {
        "ds_jit": ds_jit.__version__,
        "python": platform.python_version(),
        "system": platform.platform(),
        **versions,
        "conflicts": conflicts(versions),
        "hook": _hook_state(),
        "cpu": {"target": _core.cpu_target(), "compiler": _core.clang_name()},
        "gpu": {"reason": why_no_gpu} if why_no_gpu else _gpus(),
        "nvrtc": nvrtcs(),
        "cache": _caches(),
        "ops": [
            _op(name, side) for name in _core.op_names() for side in _machine.backends_of(name)
        ],
    }


def describe_machine(found: dict[str, Any]) -> str:
    gpu, cache = found["gpu"], found["cache"]
    rows = [
        ("ds_jit", found["ds_jit"]),
        ("Python", f"{found['python']} on {found['system']}"),
        ("torch", found["torch"] or "not installed"),
        ("DeepSpeed", found["deepspeed"] or "not installed"),
        *(("conflict", describe_conflict(conflict)) for conflict in found["conflicts"]),
        ("hook", _HOOK_STATES[found["hook"]]),
        ("CPU", "{target}, compiled by {compiler}".format_map(found["cpu"])),
    ]
    if gpu["reason"]:
        rows.append(("GPU", f"none: {gpu['reason']}"))
    else:
        rows += [("GPU", "{name}, {target}".format_map(device)) for device in gpu["devices"]]
        rows.append(("driver", f"for CUDA {gpu['driver']}"))
    rows += [
        ("NVRTC", f"{nvrtc['version'] or 'unusable (' + nvrtc['reason'] + ')'}, {nvrtc['path']}")
        for nvrtc in found["nvrtc"]
    ] or [("NVRTC", "none found")]
    if cache["directory"]:
        limit = readable_size(cache["max_size"])
        rows.append(("cache", f"{_describe_layer(cache['directory'])}, at most {limit}"))
    else:
        rows.append(("cache", f"none, because {cache['reason']}; set DS_JIT_CACHE_DIR"))
    rows += [("read-only", _describe_layer(layer)) for layer in cache["read_only"]]
    if not cache["may_compile"]:
        rows.append(("compiling", "off (DS_JIT_COMPILE=never)"))
    return table(rows)


def installed_versions() -> dict[str, str | None]:
    return {name: _version_of(name) for name in ("torch", "deepspeed", "numpy")}


def nvrtcs() -> list[dict[str, Any]]:
    return [_nvrtc(path) for path in _core.nvrtc_libraries()]


def describe_conflict(conflict: dict[str, str]) -> str:
    return "{problem}; {remedy}".format_map(conflict)


def _hook_state() -> str:
    if is_disabled():
        return "disabled"
    return "enabled" if enable.HOOK_FILE.exists() else "import"


def _version_of(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def _gpus() -> dict[str, Any]:
    import torch

    try:
        devices = [torch.cuda.get_device_properties(i) for i in range(torch.cuda.device_count())]
    except RuntimeError as error:
        return {"reason": f"torch cannot start CUDA: {error}"}
    return {
        "reason": None,
        "driver": _core.driver_version(),
        "devices": [{"name": gpu.name, "target": f"sm_{gpu.major}{gpu.minor}"} for gpu in devices],
    }


def _nvrtc(path: Path) -> dict[str, Any]:
    try:
        return {"path": path, "reason": None, **_core.describe_nvrtc(path)}
    except ds_jit.UnavailableError as error:
        return {"path": path, "reason": str(error), "version": None, "architectures": []}


def _op(name: str, device: str) -> dict[str, Any]:
    reason = _machine.why_unavailable(name, device)
    return {
        "name": name,
        "device": device,
        "available": reason is None,
        "reason": reason,
        "variants": _core.op_variants(name, device),
    }


def _caches() -> dict[str, Any]:
    settings = _core.settings()
    return {
        "directory": settings["directory"] and _layer(settings["directory"]),
        "reason": settings["why_no_directory"] or None,
        "max_size": settings["max_size"],
        "read_only": [_layer(path) for path in settings["read_only"]],
        "may_compile": settings["may_compile"],
    }


def _layer(path: Path) -> dict[str, Any]:
    """A cache is executable code, so it matters who can write to it."""
    try:
        status = path.stat()
    except OSError as error:
        return {"path": path, "writers": [], "reason": error.strerror}
    if os.name == "nt":
        return {"path": path, "writers": ["those on its access list"], "reason": None}
    writers = [f"user {status.st_uid}"]
    if status.st_mode & stat.S_IWGRP:
        writers.append(f"group {status.st_gid}")
    if status.st_mode & stat.S_IWOTH:
        writers.append("everyone")
    return {"path": path, "writers": writers, "reason": None}


def _describe_layer(layer: dict[str, Any]) -> str:
    return f"{layer['path']} ({layer['reason'] or 'writable by ' + ', '.join(layer['writers'])})"
