import argparse
import os
import platform
import stat
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import ds_jit
from ds_jit import _core, _machine, _triton
from ds_jit._cli import enable
from ds_jit._cli.command import Commands, Outcome, add_command, readable_size
from ds_jit._hook import is_disabled
from ds_jit._install.installer import version_of
from ds_jit._packaged.manifest import Manifest, installed_folders
from ds_jit._table import table
from ds_jit.deepspeed import fit_probe, ops_by_name
from ds_jit.deepspeed.conflicts import conflicts, describe_conflict, injection_conflicts
from ds_jit.deepspeed.known_ops import FROM_SOURCES, NOT_PROVIDED

_ORIGINS = {"ds_jit": "ds_jit's kernels", "deepspeed": "DeepSpeed's sources"}

_HOOK_STATES = {
    "enabled": "on in every process of this environment",
    "import": "on after `import ds_jit`; `ds-jit enable` turns it on in every process",
    "ineffective": "on only after `import ds_jit`; `ds-jit enable` has no effect, and says why",
    "disabled": "off (DS_JIT_DISABLE)",
}


class SharedCauses:
    """Spells out and numbers a repeated reason the first time, and cites the number after that."""

    def __init__(self, reasons: Iterable[str | None]) -> None:
        self._counts = Counter(reasons)
        self._numbers: dict[str, int] = {}

    def cite(self, reason: str) -> str:
        if self._counts[reason] < 2:
            return reason
        if reason in self._numbers:
            return f"see [{self._numbers[reason]}]"
        self._numbers[reason] = len(self._numbers) + 1
        return f"[{self._numbers[reason]}] {reason}"


def add_commands(commands: Commands) -> None:
    add_command(commands, "report", report)


def report(_: argparse.Namespace) -> Outcome:
    """List the software and devices that were found, and which ops work here."""
    with ThreadPoolExecutor() as pool:  # Each half spends seconds on importing torch.
        patches = pool.submit(_patches)
        found = {**survey(), "patches": patches.result()}
    reasons = [each["reason"] for each in (found["gpu"], found["triton"], *found["ops"])]
    causes = SharedCauses(reasons + [patch["cause"] for patch in found["patches"]["skipped"]])
    machine = describe_machine(found, causes)
    ops = table([_op_row(op, causes) for op in found["ops"]])
    others = table([(op["name"], op["reason"]) for op in found["not_provided"]])
    return Outcome(found, f"{machine}\n\n{ops}\n\nThese need DeepSpeed's own build:\n{others}")


def _op_row(op: dict[str, Any], causes: SharedCauses) -> tuple[str, ...]:
    verdict = f"no: {causes.cite(op['reason'])}" if op["reason"] else "works"
    return op["name"], op["device"], _ORIGINS[op["origin"]], verdict


def survey() -> dict[str, Any]:
    why_no_gpu = _machine.why_no_gpu()
    versions = installed_versions()
    return {
        "ds_jit": ds_jit.__version__,
        "python": platform.python_version(),
        "system": platform.platform(),
        **versions,
        "conflicts": conflicts(versions),
        "injection_conflicts": injection_conflicts(versions),
        "hook": _hook_state(),
        "cpu": {"target": _core.cpu_target(), "compiler": _core.clang_name()},
        "gpu": {"reason": why_no_gpu} if why_no_gpu else _gpus(),
        "nvrtc": nvrtcs(),
        "triton": _triton.status(),
        "compile_on_cpu": _triton.status_of_compile_on_cpu(),
        "cache": _caches(),
        "packages": [_package(folder) for _, folder in sorted(installed_folders().items())],
        "ops": [
            *(_op(name, side) for name in _core.op_names() for side in _machine.backends_of(name)),
            *map(_op_from_sources, FROM_SOURCES),
        ],
        "not_provided": [{"name": name, "reason": why} for name, why in NOT_PROVIDED.items()],
    }


def describe_machine(found: dict[str, Any], causes: SharedCauses) -> str:
    gpu, cache = found["gpu"], found["cache"]
    rows = [
        ("ds_jit", found["ds_jit"]),
        ("Python", f"{found['python']} on {found['system']}"),
        ("torch", found["torch"] or "not installed"),
        ("DeepSpeed", found["deepspeed"] or "not installed"),
        *_injection_rows(found),
        *(("conflict", describe_conflict(conflict)) for conflict in found["conflicts"]),
        ("hook", _HOOK_STATES[found["hook"]]),
        *(_patch_rows(found["patches"], causes) if "patches" in found else ()),
        ("CPU", "{target}, compiled by {compiler}".format_map(found["cpu"])),
    ]
    if gpu["reason"]:
        rows.append(("GPU", f"none: {causes.cite(gpu['reason'])}"))
    else:
        rows += [("GPU", "{name}, {target}".format_map(device)) for device in gpu["devices"]]
        rows.append(("driver", f"for CUDA {gpu['driver']}"))
    rows += [
        ("NVRTC", f"{nvrtc['version'] or 'unusable (' + nvrtc['reason'] + ')'}, {nvrtc['path']}")
        for nvrtc in found["nvrtc"]
    ] or [("NVRTC", "none found")]
    rows += _triton_rows(found, causes)
    rows += [("package", _describe_package(package)) for package in found["packages"]]
    if cache["directory"]:
        limit = readable_size(cache["max_size"])
        rows.append(("cache", f"{_describe_directory(cache['directory'])}, at most {limit}"))
    else:
        rows.append(("cache", f"none, because {cache['reason']}; set DS_JIT_CACHE_DIR"))
    rows += [("read-only", _describe_read_only(layer)) for layer in cache["read_only"]]
    if not cache["may_compile"]:
        rows.append(("compiling", "off (DS_JIT_COMPILE=never)"))
    return table(rows)


def installed_versions() -> dict[str, str | None]:
    return {name: version_of(name) for name in ("torch", "deepspeed", "numpy", "transformers")}


def nvrtcs() -> list[dict[str, Any]]:
    return [_nvrtc(path) for path in _core.nvrtc_libraries()]


def _injection_rows(found: dict[str, Any]) -> list[tuple[str, str]]:
    """Most users never inject kernels, so this is brief, and init_inference gives the remedy."""
    models = ", ".join(dict.fromkeys(each["model"] for each in found["injection_conflicts"]))
    line = (
        f"{found['transformers']}; kernel injection that ds_jit.inject cannot take over "
        f"may not work for {models}"
    )
    return [("transformers", line)] if models else []


def _triton_rows(found: dict[str, Any], causes: SharedCauses) -> list[tuple[str, str]]:
    builder, reason = found["triton"]["builder"], found["triton"]["reason"]
    triton = f"no: {causes.cite(reason)}" if reason else f"works; {builder} builds its C modules"
    on_gpu = "no, since Triton does not work" if reason else "works"
    builder, reason = found["compile_on_cpu"]["builder"], found["compile_on_cpu"]["reason"]
    on_cpu = f"runs eagerly: {causes.cite(reason)}" if reason else f"works, built by {builder}"
    return [("Triton", triton), ("torch.compile", f"on the GPU, {on_gpu}; on the CPU, {on_cpu}")]


def _hook_state() -> str:
    if is_disabled():
        return "disabled"
    if not enable.HOOK_FILE.exists():
        return "import"
    return "ineffective" if enable.why_new_processes_lack_the_hook() else "enabled"


def _patches() -> dict[str, Any]:
    if is_disabled():
        return fit_probe.untried("the hook is off")
    if find_spec("deepspeed") is None:
        return fit_probe.untried("DeepSpeed is not installed")
    return fit_probe.probe()


def _patch_rows(patches: dict[str, Any], causes: SharedCauses) -> list[tuple[str, str]]:
    lines = [
        f"skipped {patch['patch']}: {causes.cite(patch['cause'])}"
        + (f", so {patch['loss']}" if patch["loss"] else "")
        for patch in patches["skipped"]
    ]
    if patches["reason"]:
        lines.append(f"unchecked, because {patches['reason']}")
    return [("patches", line) for line in lines or ["all fit"]]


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
        "origin": "ds_jit",
        "available": reason is None,
        "reason": reason,
        "variants": _core.op_variants(name, device),
    }


def _op_from_sources(name: str) -> dict[str, Any]:
    reason = ops_by_name.why_unavailable(name)
    return {
        "name": name,
        "device": "cuda",
        "origin": "deepspeed",
        "available": reason is None,
        "reason": reason,
        "variants": [],  # Only compiling its host code would list them.
    }


def _package(folder: Path) -> dict[str, Any]:
    try:
        read = Manifest.read(folder)
    except ds_jit.Error as error:
        return {"name": folder.stem, "version": None, "extensions": [], "reason": str(error)}
    extensions = sorted(read.extensions)
    return {"name": read.name, "version": read.version, "extensions": extensions, "reason": None}


def _describe_package(package: dict[str, Any]) -> str:
    if package["reason"]:
        return "{name} (unusable: {reason})".format_map(package)
    return f"{package['name']} {package['version']}, with {', '.join(package['extensions'])}"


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
    """Says who can write to a cache, which matters because it holds executable code."""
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


def _describe_directory(layer: dict[str, Any]) -> str:
    path = layer["path"]
    if os.path.lexists(path):
        return _describe_layer(layer)
    nearest = next(filter(os.path.lexists, path.absolute().parents), path)
    if os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK):
        return f"{path} (will be created at the first compile)"
    return f"{path} (cannot be created in {nearest}; set DS_JIT_CACHE_DIR)"


def _describe_read_only(layer: dict[str, Any]) -> str:
    if layer["reason"]:
        return f"{layer['path']} (unusable: {layer['reason']}; correct DS_JIT_CACHE_PATH)"
    return _describe_layer(layer)


def _describe_layer(layer: dict[str, Any]) -> str:
    return f"{layer['path']} ({layer['reason'] or 'writable by ' + ', '.join(layer['writers'])})"
