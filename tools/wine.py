"""Sets up Wine and Pythons for Windows in build/wine, and runs programs there."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import toolchain
from wheels import CHECKOUT, run

WORK = CHECKOUT / "build/wine"
PREFIX = WORK / "prefix"
SYSTEM = PREFIX / "drive_c/windows/system32"

# Wine 8 lacks functions that Python and Intel's OpenMP would call, and its own C and
# C++ runtimes break NumPy and torch's exceptions.
AVOID_GAPS = "import sys, _winapi; sys.modules['_wmi'] = None; vars(_winapi).pop('CopyFile2', 0)\n"
# torch takes a backtrace for each error. Wine's goes on past an extension's frames, which have no
# unwind data for Windows, and may crash on what it guesses. So it becomes `xor eax, eax; ret`.
NO_BACKTRACES = (
    "import ctypes; ctypes.windll.kernel32.WriteProcessMemory(ctypes.c_void_p(-1), "
    "ctypes.windll.ntdll.RtlCaptureStackBackTrace, bytes.fromhex('31c0c3'), 3, None)\n"
)
ADDR_NO_RANDOMIZE = 0x40000
MICROSOFTS_RUNTIMES = "ucrtbase,vcruntime140,vcruntime140_1,msvcp140"
ENVIRONMENT = {
    "WINEPREFIX": str(PREFIX),
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": f"mscoree,mshtml,winedbg.exe=;{MICROSOFTS_RUNTIMES}=n,b",
    "KMP_AFFINITY": "disabled",
    "LC_ALL": "C.UTF-8",
}
# Each stat would ask that driver for the volume's number, which slows down every import.
WITHOUT_MOUNT_MANAGER = f"mountmgr.sys=;{ENVIRONMENT['WINEDLLOVERRIDES']}"


def wine(*command: object, **variables: object) -> None:
    # Debian's Wine has no preloader, so a randomly placed heap may cover an address that it needs.
    ctypes.CDLL(None).personality(ADDR_NO_RANDOMIZE)
    # Through a pipe: Python under Wine cannot start with a file for its output.
    with subprocess.Popen(
        ["wine", *map(str, command)],
        env=os.environ | ENVIRONMENT | {name: str(value) for name, value in variables.items()},
        cwd=CHECKOUT,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        for line in process.stdout or ():
            print(line.decode(errors="replace").rstrip(), flush=True)
    if process.returncode != 0:
        sys.exit(process.returncode)


def build_program(source: str, output: Path, *flags: str) -> None:
    compiler = (sys.executable, "-m", "ziglang", "cc" if source.endswith(".c") else "c++")
    # As in cmake/zig.cmake, so that zig need not build its libraries again.
    target = ("--target=x86_64-windows-gnu", "-march=x86_64", "-mno-red-zone", "-O2", "-s")
    kind = "-shared" if output.suffix == ".dll" else "-municode"
    run(*compiler, *target, kind, *flags, CHECKOUT / "tests/support" / source, "-o", output)


def make_prefix() -> None:
    if (PREFIX / ".complete").exists():
        return
    PREFIX.mkdir(parents=True, exist_ok=True)
    settings = (f"{name}={value}" for name, value in ENVIRONMENT.items())
    run("env", *settings, "winecfg", "-v", "win10")
    for scope, order in (("", "builtin"), ("AppDefaults\\zig.exe\\", "native")):
        key = f"HKCU\\Software\\Wine\\{scope}DllOverrides"
        wine("reg", "add", key, "/v", "version", "/d", order, "/f")
    build_program("wine_zig.c", SYSTEM / "version.dll")
    build_program("wine_random.c", SYSTEM / "bcryptprimitives.dll")
    (PREFIX / ".complete").touch()


def add_git() -> None:
    build_program("wine_git.c", SYSTEM / "git.exe")


def make_python(version: str, home: Path) -> Path:
    make_prefix()
    if not home.exists():
        shutil.copytree(toolchain.fetch(f"wine-python{version}"), home)
        (home / "Lib/site-packages/wine.pth").write_text(AVOID_GAPS + NO_BACKTRACES)
        (home / "Lib/sitecustomize.py").write_text(AVOID_GAPS)  # uv builds in a bare environment.
        for library in home.glob("Library/bin/*.dll"):  # Where python.org's installer has them.
            shutil.copy(library, home / "DLLs")
    return home / "python.exe"


def add_packages(version: str, home: Path, *packages: str) -> None:
    platform = ("--python-platform=windows", f"--python-version={version}")
    run("uv", "pip", "install", "-q", *platform, "--target", home / "Lib/site-packages", *packages)
