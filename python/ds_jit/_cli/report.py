import argparse
import os
import platform
import stat
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import ds_jit
from ds_jit import _core, _machine
from ds_jit._check import triton_status
from ds_jit._cli import enable
from ds_jit._cli.command import Commands, Outcome, add_command, readable_size
from ds_jit._cli.display import Display
from ds_jit._hook import is_disabled
from ds_jit._install.installer import version_of
from ds_jit._packaged.manifest import Manifest, installed_folders
from ds_jit._terminal.table import table
from ds_jit.deepspeed.commands import fit_probe
from ds_jit.deepspeed.conflicts import conflicts, describe_conflict, injection_conflicts
from ds_jit.deepspeed.ops import ops_by_name
from ds_jit.deepspeed.ops.known_ops import FROM_SOURCES, NOT_PROVIDED

_ORIGINS = {"ds_jit": "ds_jit's kernels", "deepspeed": "DeepSpeed's sources"}

_HOOK_STATES = {
    "enabled": "on in every process of this environment",
    "import": "on after `import ds_jit`; `ds-jit enable` turns it on in every process",
    "ineffective": "on only after `import ds_jit`; `ds-jit enable` has no effect, and says why",
    "disabled": "off (DS_JIT_DISABLE)",
}


_Found = dict[str, Any]
_Rows = list[tuple[str, str]]

_LABEL_WIDTH = len("torch.compile")


class _Topic(NamedTuple):
    title: str
    find: Callable[[], _Found]
    describe: Callable[[_Found, Display], _Rows]


def add_commands(commands: Commands) -> None:
    add_command(commands, "report", report)


def report(options: argparse.Namespace) -> Outcome:
    """List the software and devices that were found, and which ops work here."""
    display: Display = options.display
    with ThreadPoolExecutor() as pool:  # Each half spends seconds on importing torch.
        patches = pool.submit(_patches)
        last = _Topic("DeepSpeed's patches", lambda: {"patches": patches.result()}, _patch_rows)
        found = survey(display, last)
    display.line()
    display.line(table([_op_row(op, display) for op in found["ops"]]))
    others = table([(op["name"], op["reason"]) for op in found["not_provided"]])
    return Outcome(found, f"\nThese need DeepSpeed's own build:\n{others}")


def _op_row(op: dict[str, Any], display: Display) -> tuple[str, ...]:
    verdict = f"no: {display.cite(op['reason'])}" if op["reason"] else "works"
    return op["name"], op["device"], _ORIGINS[op["origin"]], verdict


def survey(display: Display, *more: _Topic) -> _Found:
    """Shows each line about the machine as soon as it is known. The quick topics come first."""
    topics = [
        _Topic("versions", _software, _software_rows),
        _Topic("the hook", lambda: {"hook": _hook_state()}, _hook_rows),
        _Topic("packages", _packages, _package_rows),
        _Topic("caches", lambda: {"cache": _caches()}, _cache_rows),
        _Topic("the CPU", _cpu, _cpu_rows),
        _Topic("torch and the GPU", lambda: {"gpu": _gpus()}, _gpu_rows),
        _Topic("NVRTC", lambda: {"nvrtc": nvrtcs()}, _nvrtc_rows),  # Their order is torch's.
        _Topic("Triton", _tritons, _triton_rows),
        _Topic("ops", _ops, lambda *_: []),
        *more,
    ]
    found: _Found = {}
    with display.bar("looking", len(topics)) as progress:
        for topic in topics:
            progress.set_postfix_str(topic.title)
            found |= topic.find()
            for cells in topic.describe(found, display):
                display.row(cells, [_LABEL_WIDTH])
            progress.update()
    return found


def _software() -> _Found:
    versions = installed_versions()
    return {
        "ds_jit": ds_jit.__version__,
        "python": platform.python_version(),
        "system": platform.platform(),
        **versions,
        "conflicts": conflicts(versions),
        "injection_conflicts": injection_conflicts(versions),
    }


def _software_rows(found: _Found, _: Display) -> _Rows:
    return [
        ("ds_jit", found["ds_jit"]),
        ("Python", f"{found['python']} on {found['system']}"),
        ("torch", found["torch"] or "not installed"),
        ("DeepSpeed", found["deepspeed"] or "not installed"),
        *_injection_rows(found),
        *(("conflict", describe_conflict(conflict)) for conflict in found["conflicts"]),
    ]


def _hook_rows(found: _Found, _: Display) -> _Rows:
    return [("hook", _HOOK_STATES[found["hook"]])]


def _cpu() -> _Found:
    return {"cpu": {"target": _core.cpu_target(), "compiler": _core.clang_name()}}


def _cpu_rows(found: _Found, _: Display) -> _Rows:
    return [("CPU", "{target}, compiled by {compiler}".format_map(found["cpu"]))]


def _gpu_rows(found: _Found, display: Display) -> _Rows:
    gpu = found["gpu"]
    if gpu["reason"]:
        return [("GPU", f"none: {display.cite(gpu['reason'])}")]
    rows = [("GPU", "{name}, {target}".format_map(device)) for device in gpu["devices"]]
    return [*rows, ("driver", f"for CUDA {gpu['driver']}")]


def _nvrtc_rows(found: _Found, _: Display) -> _Rows:
    return [
        ("NVRTC", f"{nvrtc['version'] or 'unusable (' + nvrtc['reason'] + ')'}, {nvrtc['path']}")
        for nvrtc in found["nvrtc"]
    ] or [("NVRTC", "none found")]


def _packages() -> _Found:
    return {"packages": [_package(folder) for _, folder in sorted(installed_folders().items())]}


def _package_rows(found: _Found, _: Display) -> _Rows:
    return [("package", _describe_package(package)) for package in found["packages"]]


def _cache_rows(found: _Found, _: Display) -> _Rows:
    cache = found["cache"]
    if cache["directory"]:
        limit = readable_size(cache["max_size"])
        rows = [("cache", f"{_describe_directory(cache['directory'])}, at most {limit}")]
    else:
        rows = [("cache", f"none, because {cache['reason']}; set DS_JIT_CACHE_DIR")]
    rows += [("read-only", _describe_read_only(layer)) for layer in cache["read_only"]]
    if not cache["may_compile"]:
        rows.append(("compiling", "off (DS_JIT_COMPILE=never)"))
    return rows


def _tritons() -> _Found:
    return {
        "triton": triton_status.status(),
        "compile_on_cpu": triton_status.status_of_compile_on_cpu(),
    }


def _ops() -> _Found:
    return {
        "ops": [
            *(_op(name, side) for name in _core.op_names() for side in _machine.backends_of(name)),
            *map(_op_from_sources, FROM_SOURCES),
        ],
        "not_provided": [{"name": name, "reason": why} for name, why in NOT_PROVIDED.items()],
    }


def installed_versions() -> dict[str, str | None]:
    return {name: version_of(name) for name in ("torch", "deepspeed", "numpy", "transformers")}


def nvrtcs() -> list[dict[str, Any]]:
    return [_nvrtc(path) for path in _core.nvrtc_libraries()]


def _injection_rows(found: _Found) -> _Rows:
    """Most users never inject kernels, so this is brief, and init_inference gives the remedy."""
    models = ", ".join(dict.fromkeys(each["model"] for each in found["injection_conflicts"]))
    line = (
        f"{found['transformers']}; kernel injection that ds_jit.inject cannot take over "
        f"may not work for {models}"
    )
    return [("transformers", line)] if models else []


def _triton_rows(found: _Found, display: Display) -> _Rows:
    builder, reason = found["triton"]["builder"], found["triton"]["reason"]
    triton = f"no: {display.cite(reason)}" if reason else f"works; {builder} builds its C modules"
    on_gpu = "no, since Triton does not work" if reason else "works"
    builder, reason = found["compile_on_cpu"]["builder"], found["compile_on_cpu"]["reason"]
    on_cpu = f"runs eagerly: {display.cite(reason)}" if reason else f"works, built by {builder}"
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


def _patch_rows(found: _Found, display: Display) -> _Rows:
    patches = found["patches"]
    lines = [
        f"skipped {patch['patch']}: {display.cite(patch['cause'])}"
        + (f", so {patch['loss']}" if patch["loss"] else "")
        for patch in patches["skipped"]
    ]
    if patches["reason"]:
        lines.append(f"unchecked, because {patches['reason']}")
    return [("patches", line) for line in lines or ["all fit"]]


def _gpus() -> dict[str, Any]:
    if reason := _machine.why_no_gpu():
        return {"reason": reason}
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
