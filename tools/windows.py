"""Cross-builds the Windows wheels into dist/, or tests one under Wine."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import toolchain
from wheels import CHECKOUT, PYTHONS, run

WORK = CHECKOUT / "build/wine"
# A later pydantic needs a system library that Wine 8 lacks.
TEST_PACKAGES = [
    "torch<=2.16.0",
    "pydantic==2.7.1; python_version < '3.13'",
    "numpy",
    "pyyaml",
    "pefile",
    "triton-windows",
    "pytest",
    "pip",
]
NVRTC = ["nvidia-cuda-nvrtc-cu12", "nvidia-cuda-nvrtc"]

# Wine 8 lacks functions that Python and Intel's OpenMP would call, and its own C and
# C++ runtimes break NumPy and torch's exceptions.
AVOID_GAPS = "import sys, _winapi; sys.modules['_wmi'] = None; vars(_winapi).pop('CopyFile2', 0)\n"
MICROSOFTS_RUNTIMES = "ucrtbase,vcruntime140,vcruntime140_1,msvcp140"
WINE = {
    "WINEPREFIX": str(WORK / "prefix"),
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": f"mscoree,mshtml,winedbg.exe=;{MICROSOFTS_RUNTIMES}=n,b",
    "KMP_AFFINITY": "disabled",
    "LC_ALL": "C.UTF-8",
}


def tag_of(version: str) -> str:
    return "cp" + version.replace(".", "")


def build_wheel(version: str) -> None:
    settings = {
        "build-dir": "build/windows",
        "cmake.define.DS_JIT_MINGW": "ON",
        "cmake.define.DS_JIT_WINDOWS_PYTHON": version,
        "install.strip": "false",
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


def wine(*command: object) -> None:
    # Through a pipe: Python under Wine cannot start with a file for its output.
    with subprocess.Popen(
        ["wine", *map(str, command)],
        env=os.environ | WINE,
        cwd=CHECKOUT,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        for line in process.stdout or ():
            print(line.decode(errors="replace").rstrip(), flush=True)
    if process.returncode != 0:
        sys.exit(process.returncode)


def build_stand_in_runtime(wheels: Path) -> None:
    compiler = toolchain.fetch("mingw") / "bin/x86_64-w64-mingw32-g++"
    headers = [f"-isystem{wheels / name}/include" for name in ("cuda_runtime", "cuda_nvcc")]
    source = CHECKOUT / "tests/support/stand_in_runtime.cpp"
    run(compiler, "-shared", "-static", *headers, source, "-o", WORK / "cudart64_12.dll")


def test(version: str, pytest_arguments: list[str]) -> None:
    home = WORK / f"pythön {version}"
    if not home.exists():
        shutil.copytree(toolchain.fetch(f"windows-python{version}"), home)
        (home / "Lib/site-packages/wine.pth").write_text(AVOID_GAPS)
        for library in home.glob("Library/bin/*.dll"):  # Where python.org's installer has them.
            shutil.copy(library, home / "DLLs")
    if not (WORK / "prefix").exists():
        run("env", *(f"{name}={value}" for name, value in WINE.items()), "winecfg", "-v", "win10")

    (wheel,) = CHECKOUT.glob(f"dist/*-{tag_of(version)}-win_amd64.whl")
    platform = ("--python-platform=windows", f"--python-version={version}")
    packages = ("--reinstall-package=ds-jit", f"{wheel}[headers]", *TEST_PACKAGES, *NVRTC)
    run("uv", "pip", "install", "-q", *platform, "--target", home / "Lib/site-packages", *packages)
    build_stand_in_runtime(home / "Lib/site-packages/nvidia")
    pack = WORK / "from_linux.db"
    pack.unlink(missing_ok=True)
    run("ds-jit", "prewarm", "--arch=8.0", "--cpu=x86-64", "--output", pack)
    os.environ["PACK_FOR_TESTS"] = f"Z:{pack}"
    wine(home / "python.exe", "-m", "pytest", "-p", "no:cacheprovider", *pytest_arguments)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["wheel", "test"])
    parser.add_argument("--python", nargs="+", choices=PYTHONS, default=["3.12"])
    options, for_pytest = parser.parse_known_args()
    for each in options.python:
        build_wheel(each) if options.action == "wheel" else test(each, for_pytest)
