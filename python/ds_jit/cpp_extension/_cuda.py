"""Finds the parts of CUDA that extensions need. The C++ side asks, for a compile or a launch."""

import ctypes
import os
import re
from pathlib import Path
from typing import NamedTuple

from ds_jit import _core, _installation

_IS_WINDOWS = os.name == "nt"
_LIBRARIES = ("cublas", "curand", "cufft", "cusparse", "cusolver")
_LIBRARY_HEADER = re.compile(rf"({'|'.join(_LIBRARIES)}|cudalibxt)\w*\.h")


class CudaFiles(NamedTuple):
    """As in extension/compile/environment.h."""

    header_folders: list[Path]
    library_headers: list[Path]
    ptxas: Path | None
    libdevice: Path | None
    runtime: Path | None
    why_incomplete: str


def files() -> CudaFiles:
    missing = set()

    def find(wheel: str, name: str) -> Path | None:
        places = (
            root / "nvidia" / f"cuda_{wheel}" / name for root in _installation.package_roots()
        )
        found = next(filter(os.path.exists, places), None)
        if found is None:
            missing.add(f"nvidia-cuda-{wheel.replace('_', '-')}-cu12")
        return found

    headers = [
        find("runtime", "include/cuda_runtime.h"),
        find("nvcc", "include/crt"),
        find("cccl", "include/cub"),
        find("profiler_api", "include/cuda_profiler_api.h"),
    ]
    ptxas = find("nvcc", "bin/ptxas.exe" if _IS_WINDOWS else "bin/ptxas")
    libdevice = find("nvcc", "nvvm/libdevice/libdevice.10.bc")
    runtime = find("runtime", "bin/cudart64_12.dll" if _IS_WINDOWS else "lib/libcudart.so.12")
    wheels = ", ".join(sorted(missing))
    why_incomplete = f"CUDA code needs {wheels}; reinstall ds-jit with its dependencies"
    return CudaFiles(
        [header.parent for header in headers if header],
        _library_headers(),
        ptxas,
        libdevice,
        runtime,
        why_incomplete if missing else "",
    )


def why_cannot_compile(library_headers: tuple[str, ...] = ()) -> str | None:
    """For a .cu file that includes these headers of cuBLAS and its kin."""
    found = files()
    if absent := sorted(set(library_headers) - {each.name for each in found.library_headers}):
        wheels = " ".join(f"nvidia-{name.partition('_')[0]}-cu12" for name in absent)
        return f"found no {' or '.join(absent)}; run `pip install {wheels}`"
    return found.why_incomplete or None


def _library_headers() -> list[Path]:
    """For each library, all of its headers in the first folder that has any."""
    found: dict[str, list[Path]] = {}
    for folder in _installation.header_folders_of("|".join(_LIBRARIES)):
        here: dict[str, list[Path]] = {}
        for name in _installation.names_in(folder):
            if match := _LIBRARY_HEADER.fullmatch(name):
                here.setdefault(match[1], []).append(folder / name)
        found = here | found
    return sorted(header for headers in found.values() for header in headers)


def libraries_for(function: str) -> list[Path]:
    """Where a function of cuBLAS or its kin may be. torch's copy is first, since it has handles."""
    stem = next(filter(function.startswith, _LIBRARIES), function)
    pattern = f"{stem}*64_*.dll" if _IS_WINDOWS else f"lib{stem}*.so.*"
    folders = _installation.library_folders(stem)
    found = [each for folder in folders for each in folder.glob(pattern)]
    # On Linux, a function is also found through a library that depends on its own.
    torchs = (_installation.torch_folder() or Path()) / "lib/libtorch_cuda.so"
    return [torchs, *found] if torchs.exists() else found


def all_libraries() -> list[Path]:
    return [path for stem in _LIBRARIES for path in libraries_for(stem)]


def best_gpu() -> int:
    """Asks NVML, which leaves CUDA usable in a child that is forked afterwards."""
    capabilities = capabilities_here() or [
        int(major) * 10 + int(minor)
        for major, minor in re.findall(r"(\d+)\.(\d)", _core.setting("TORCH_CUDA_ARCH_LIST"))
    ]
    return max(capabilities, default=0)


def capabilities_here() -> list[int]:
    try:
        nvml = ctypes.CDLL("nvml.dll" if _IS_WINDOWS else "libnvidia-ml.so.1")
    except OSError:
        return []
    if nvml.nvmlInit_v2() != 0:
        return []
    capabilities: list[int] = []
    gpu, major, minor = ctypes.c_void_p(), ctypes.c_int(), ctypes.c_int()
    while nvml.nvmlDeviceGetHandleByIndex_v2(len(capabilities), ctypes.byref(gpu)) == 0:
        nvml.nvmlDeviceGetCudaComputeCapability(gpu, ctypes.byref(major), ctypes.byref(minor))
        capabilities.append(major.value * 10 + minor.value)
    nvml.nvmlShutdown()
    return capabilities
