import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from ds_jit._cli import report
from ds_jit._cli.command import Commands, Outcome, add_command, user_path
from ds_jit.deepspeed import installer
from ds_jit.deepspeed.conflicts import conflicts, describe_conflict


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "install-deepspeed", install_deepspeed)
    parser.add_argument("version", nargs="?", help="such as 0.15.0 or 0.18 (default: the newest)")
    parser.add_argument(
        "--wheel-dir", type=user_path, metavar="DIR", help="also keep the pure-Python wheel there"
    )


def install_deepspeed(options: argparse.Namespace) -> Outcome:
    """Install DeepSpeed on a machine with no toolchain. torch is left alone."""
    requirement = installer.requirement_for(options.version)
    if options.wheel_dir:
        options.wheel_dir.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        print(f"Building {requirement} without its ops", file=sys.stderr, flush=True)
        wheel = installer.build_wheel(requirement, Path(scratch))
        kept = options.wheel_dir and shutil.copy(wheel, options.wheel_dir)
        print(f"Installing {wheel.name}", file=sys.stderr, flush=True)
        installer.install_wheel(wheel, report.installed_versions()["torch"])

    versions = report.installed_versions()
    problems = conflicts(versions)
    lines = [f"Installed DeepSpeed {versions['deepspeed']}."]
    lines += [f"Kept {kept}."] if kept else []
    lines += [] if versions["torch"] else ["It needs torch; run `pip install torch`."]
    lines += [f"{describe_conflict(problem)}." for problem in problems]
    lines += ["Next, run `ds-jit enable`, or put `import ds_jit` before `import deepspeed`."]
    return Outcome({**versions, "wheel": kept, "conflicts": problems}, "\n".join(lines))
