"""Forecasts whether torch and Triton could build something here.

It looks only at files, since starting a compiler is slow and prints its errors.
"""

import os
import shutil
import sysconfig
from importlib.util import find_spec
from pathlib import Path

# This file lies beside the programs that `ds-jit run` puts in place of missing ones.
STAND_IN_MARK = "ds_jit_stand_ins"


def missing_host_tools() -> list[str]:
    """What torch lacks to build an extension."""
    return absent(
        {
            "a C++ compiler": _find_compiler("CXX", "cl" if os.name == "nt" else "c++"),
            "ninja": shutil.which("ninja"),
            "Python's headers": has_python_headers(),
        }
    )


def missing_for_triton() -> list[str]:
    """From Triton 3.0, which has backends, the hook makes up for any tool."""
    if (triton := find_spec("triton")) is None:
        return ["Triton"]
    if any(Path(each, "backends").is_dir() for each in triton.submodule_search_locations or ()):
        return []
    compiler = _find_compiler("CC", "gcc", "clang", "cl")
    return absent({"a C compiler": compiler, "Python's headers": has_python_headers()})


def missing_for_inductor() -> list[str]:
    """The missing tools that torch.compile needs on the CPU."""
    compiler = _find_compiler("CXX", "cl" if os.name == "nt" else "g++")
    return absent({"a C++ compiler": compiler, "Python's headers": has_python_headers()})


def absent(needs: dict[str, object]) -> list[str]:
    return [need for need, found in needs.items() if not found]


def has_python_headers() -> bool:
    return Path(sysconfig.get_path("include"), "Python.h").exists()


def find_program(name: str, folder: str | None = None) -> str | None:
    """A stand-in does not count."""
    return None if is_stand_in(name, folder) else shutil.which(name, path=folder)


def is_stand_in(name: str, folder: str | None = None) -> bool:
    found = shutil.which(name, path=folder)
    return found is not None and Path(found).with_name(STAND_IN_MARK).exists()


def _find_compiler(variable: str, *defaults: str) -> bool:
    named = os.environ.get(variable, "")
    candidates = [named, *named.split()[:1]] if named else defaults  # It may have arguments.
    return any(map(find_program, candidates))
