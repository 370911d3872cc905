import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from ds_jit._cli import report
from ds_jit._cli.command import Commands, Outcome, add_command, user_path
from ds_jit._install import installing, packages
from ds_jit._install.fetching import Request
from ds_jit._packaged import host_code
from ds_jit.cpp_extension._cuda import capabilities_here
from ds_jit.deepspeed.commands import installer
from ds_jit.deepspeed.conflicts import conflicts, describe_conflict


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "install", install)
    _add_build_options(parser, "*")
    parser.add_argument(
        "-e",
        "--editable",
        action="append",
        default=[],
        metavar="FOLDER",
        help="a project that is used from its folder, so that edits take effect",
    )
    parser.add_argument("--no-deps", action="store_true", help="leave out what they depend on")

    parser = add_command(commands, "wheel", wheel)
    _add_build_options(parser, "+")
    parser.add_argument(
        "-w",
        "--wheel-dir",
        type=user_path,
        default=Path(),
        metavar="DIR",
        help="where the wheels go (default: the current folder)",
    )

    parser = add_command(commands, "install-deepspeed", install_deepspeed)
    parser.add_argument("version", nargs="?", help="such as 0.15.0 or 0.18 (default: the newest)")
    parser.add_argument(
        "--wheel-dir", type=user_path, metavar="DIR", help="also keep the pure-Python wheel there"
    )


def _add_build_options(parser: argparse.ArgumentParser, count: str) -> None:
    parser.add_argument(
        "packages", nargs=count, metavar="PACKAGE", help="a name, a folder, an archive or a URL"
    )
    parser.add_argument(
        "-C",
        "--config-settings",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a setting for the project's build, as for pip",
    )
    parser.add_argument(
        "--no-build-isolation",
        action="store_true",
        help="accepted, as in projects' instructions; builds are never isolated",
    )


def install(options: argparse.Namespace) -> Outcome:
    """Install packages that have C++ or CUDA extensions, with no compiler. torch is left alone."""
    requests = [Request.parse(text) for text in options.packages]
    requests += [Request.parse(text, is_editable=True) for text in options.editable]
    if not requests:
        raise ValueError("name a package, as in `ds-jit install flash-attn`")
    with tempfile.TemporaryDirectory() as scratch:
        made = _make(requests, options, Path(scratch).resolve(), capabilities_here())
        for package in made:
            for manifest in package.wheel.manifests():
                host_code.check(manifest)
        needs = [] if options.no_deps else installing.needs_of(made)
        _say(f"Installing {', '.join(package.wheel.name for package in made)}")
        installing.install(made, needs, Path(scratch))
        found = list(map(_summary, made))
    lines = [f"Installed {_describe(each)}." for each in found]
    unmet = [str(need) for need in needs if installing.is_torch(need)]
    lines += [f"torch is left as it is, although {need} is asked for." for need in unmet]
    return Outcome({"packages": found, "unmet": unmet}, "\n".join(lines))


def wheel(options: argparse.Namespace) -> Outcome:
    """Build such a package's wheel, which fits every Python, torch, GPU and system."""
    requests = [Request.parse(text) for text in options.packages]
    options.wheel_dir.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        made = _make(requests, options, Path(scratch).resolve(), gpus=[])
        found = [
            {**_summary(each), "wheel": _keep(each, Path(scratch), options.wheel_dir)}
            for each in made
        ]
    lines = [f"Built {each['wheel']}: {_describe(each)}." for each in found]
    return Outcome({"packages": found}, "\n".join(lines))


def install_deepspeed(options: argparse.Namespace) -> Outcome:
    """Install DeepSpeed on a machine with no toolchain. torch is left alone."""
    requirement = installer.requirement_for(options.version)
    if options.wheel_dir:
        options.wheel_dir.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        _say(f"Building {requirement} without its ops")
        package = installer.make(requirement, Path(scratch))
        kept = options.wheel_dir and _keep(package, Path(scratch), options.wheel_dir)
        _say(f"Installing DeepSpeed {package.wheel.version}")
        installing.install([package], installer.needs_of(package), Path(scratch))

    versions = report.installed_versions()
    problems = conflicts(versions)
    lines = [f"Installed DeepSpeed {versions['deepspeed']}."]
    lines += [f"Kept {kept}."] if kept else []
    lines += [] if versions["torch"] else ["It needs torch; run `pip install torch`."]
    lines += [f"{describe_conflict(problem)}." for problem in problems]
    lines += ["Next, run `ds-jit enable`, or put `import ds_jit` before `import deepspeed`."]
    return Outcome({**versions, "wheel": kept, "conflicts": problems}, "\n".join(lines))


def _make(
    requests: list[Request], options: argparse.Namespace, scratch: Path, gpus: list[int]
) -> list[packages.Package]:
    config_settings: dict[str, list[str]] = {}
    for text in options.config_settings:
        key, equals, value = text.partition("=")
        if not equals:
            raise ValueError(f"--config-settings: '{text}' is not of the form KEY=VALUE")
        config_settings.setdefault(key, []).append(value)
    setting = packages.setting_for(scratch, config_settings, gpus)
    made: dict[str, packages.Package] = {}
    for number, request in enumerate(requests):
        _say(f"Building {request.text}")
        (folder := scratch / str(number)).mkdir()
        package = packages.make(request, setting, folder)
        if made.setdefault(package.wheel.name, package) is not package:
            raise ValueError(f"{package.wheel.name} is given twice; name it once")
    return list(made.values())


def _keep(package: packages.Package, scratch: Path, folder: Path) -> str:
    return str(shutil.copy(package.wheel.pack(scratch / "kept"), folder))


def _summary(package: packages.Package) -> dict[str, Any]:
    extensions = [name for each in package.wheel.manifests() for name in sorted(each.extensions)]
    return {"name": package.wheel.name, "version": package.wheel.version, "extensions": extensions}


def _describe(summary: dict[str, Any]) -> str:
    names = summary["extensions"]
    extensions = f"with {', '.join(names)}" if names else "which declares no extension"
    return f"{summary['name']} {summary['version']}, {extensions}"


def _say(step: str) -> None:
    print(step, file=sys.stderr, flush=True)
