"""What PyInstaller puts in a frozen app. Only PyInstaller imports this, by its entry point.

Each file keeps its place within site-packages, so `_installation` finds it in the usual way.
"""

import os
from pathlib import Path

from ds_jit import _installation
from ds_jit.cpp_extension import _cuda


def hook_folders() -> list[str]:
    return [str(Path(__file__).parent)]


def own_binaries() -> list[tuple[str, str]]:
    """The compilers and SQLite, each with its folder in the app."""
    clang, nvrtc = _installation.clang_executable(), _installation.nvrtc_executable()
    files = [nvrtc, *nvrtc.parent.glob("*ds_jit_sqlite*")]
    # As Clang's front end, zig.exe needs none of the library sources in its package.
    clang_package = "ziglang" if os.name == "nt" else "ds_jit"
    return [(str(clang), clang_package), *((str(file), "ds_jit") for file in files)]


def nvrtc_binaries() -> list[tuple[str, str]]:
    """NVRTC and its builtins from NVIDIA's wheels. torch's own hook brings the one in torch/lib."""
    binaries = []
    for library in _installation.nvrtc_libraries():
        if folder := _folder_in_nvidia_wheel(library):
            builtins = library.parent.glob("*nvrtc-builtins*")
            files = [library, *(file for file in builtins if ".alt." not in file.name)]
            binaries += [(str(file), str(folder)) for file in files]
    return binaries


def cuda_files() -> list[tuple[str, str]]:
    """What an extension's CUDA code needs of NVIDIA's wheels."""
    found = _cuda.files()
    files = [found.ptxas, found.libdevice, found.runtime, *found.library_headers]
    files += [file for folder in found.header_folders for file in folder.rglob("*")]
    places = {file: _folder_in_nvidia_wheel(file) for file in files if file and file.is_file()}
    return [(str(file), str(folder)) for file, folder in places.items() if folder]


def _folder_in_nvidia_wheel(library: Path) -> Path | None:
    for package in library.parents[2:]:  # As in nvidia/cu13/lib, or nvidia/cu13/bin/x86_64.
        if package.name == "nvidia":
            return library.parent.relative_to(package.parent)
    return None
