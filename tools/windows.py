"""Cross-builds the Windows wheels into dist/, tests one under Wine, or builds one there."""

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from wheels import CHECKOUT, PYTHONS, run
from wine import (
    WITHOUT_MOUNT_MANAGER,
    WORK,
    add_git,
    add_packages,
    build_program,
    make_python,
    wine,
)

# Wine takes ten seconds to import torch. These tests are slow there, and what they test is either
# the same on both systems or reached by a shorter test too.
LONG_UNDER_WINE = [
    "core/test_cache_commands.py::test_a_mistake_gets",
    "core/test_cache_faults.py::test_any_sequence_of_mishaps",
    "core/test_check_cases.py",
    "core/test_fleet.py::test_a_node_",
    "core/test_fleet.py::test_a_pack_",
    "core/test_like_float.py",
    "core/test_prewarm.py::test_a_mistake_gets",
    "core/test_prewarm.py::test_from_",
    "core/test_prewarm.py::test_prewarming_kernel_injection",
    "core/test_prewarm.py::test_where_the_architectures",
    "core/test_program_ops.py",
    "core/test_source_scanning.py::test_no_source_takes_quadratic_time",
    "core/test_team.py",
    "extensions/test_cuda_calls.py::test_a_run_without_launches",
    "extensions/test_device_code.py",
    "extensions/test_language.py",
    "extensions/test_torch_interface.py::test_a_seeded_part_of_aten",
    "hook/test_patching.py",
    "install/test_wheels.py::test_what_needs_other_tools",
]


def tag_of(version: str) -> str:
    return "cp" + version.replace(".", "")


def build_wheel(version: str) -> None:
    settings = {
        "build-dir": "build/windows",
        "cmake.define.DS_JIT_WINDOWS_PYTHON": version,
    }
    options = [f"-C{name}={value}" for name, value in settings.items()]
    with tempfile.TemporaryDirectory() as scratch:
        build = ("uv", "build", "--wheel", "--no-build-isolation", "--python", sys.executable)
        run(*build, *options, "-o", scratch)
        tags = (f"--python-tag={tag_of(version)}", f"--abi-tag={tag_of(version)}")
        retag = (sys.executable, "-m", "wheel", "tags", "--remove", "--platform-tag=win_amd64")
        run(*retag, *tags, *Path(scratch).glob("*.whl"))
        (CHECKOUT / "dist").mkdir(exist_ok=True)
        shutil.copy(next(Path(scratch).glob("*.whl")), CHECKOUT / "dist")


def build_stand_in_runtime(wheels: Path) -> None:
    headers = [f"-isystem{wheels / name}/include" for name in ("cuda_runtime", "cuda_nvcc")]
    build_program("stand_in_runtime.cpp", WORK / "cudart64_12.dll", *headers)


def test(version: str, pytest_arguments: list[str]) -> None:
    home = WORK / f"pythön {version}"
    python = make_python(version, home)
    (wheel,) = CHECKOUT.glob(f"dist/*-{tag_of(version)}-win_amd64.whl")
    packages = ("--reinstall-package=ds-jit", f"{wheel}[headers]", "--group=test-windows")
    add_packages(version, home, *packages)
    build_stand_in_runtime(home / "Lib/site-packages/nvidia")
    pack = WORK / "from_linux.db"
    pack.unlink(missing_ok=True)
    run("ds-jit", "prewarm", "--arch=8.0", "--cpu=x86-64", "--output", pack)
    os.environ["PACK_FOR_TESTS"] = f"Z:{pack}"
    pytest = (python, "-m", "pytest", "-p", "no:cacheprovider")
    wine(*pytest, *pytest_arguments, WINEDLLOVERRIDES=WITHOUT_MOUNT_MANAGER)


def install(version: str, installer: str, source: str | None) -> None:
    """Installs from source in a new Python, as a user of Windows does, and checks the result."""
    home = WORK / f"{installer} für {version}"
    shutil.rmtree(home, ignore_errors=True)
    python = make_python(version, home)
    add_packages(version, home, installer, "torch<=2.16.0", "numpy")
    add_git()
    if source is None:
        run("uv", "build", "-q", "--sdist", "-o", home)
        source = f"Z:{next(home.glob('*.tar.gz'))}"
    uv = (home / "Lib/site-packages/bin/uv.exe", "pip", "install", f"--python=Z:{python}")
    start = time.monotonic()
    wine(*(uv if installer == "uv" else (python, "-m", "pip", "install")), "-v", source)
    print(f"The installation took {time.monotonic() - start:.0f} s.", flush=True)
    wine(python, "-m", "ds_jit", "check")
    wine(python, "tests/support/programs/adamw.py")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("action", choices=["wheel", "test", "install"])
    parser.add_argument("--python", nargs="+", choices=PYTHONS, default=["3.12"])
    parser.add_argument("--installer", choices=["pip", "uv"], default="pip")
    parser.add_argument("--source", help="what to install, if not this checkout's sdist")
    parser.add_argument("--short", action="store_true", help="leave out long, portable tests")
    options, for_pytest = parser.parse_known_args()
    if options.short:
        for_pytest += [f"--deselect=tests/{name}" for name in LONG_UNDER_WINE]
    for each in options.python:
        if options.action == "wheel":
            build_wheel(each)
        elif options.action == "test":
            test(each, for_pytest)
        else:
            install(each, options.installer, options.source)
