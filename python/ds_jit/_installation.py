"""Locates the compilers and CUDA's files. The C++ loader calls this when it needs a kernel."""

import errno
import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path

from ds_jit import _core
from ds_jit._errors import UnavailableError

# libnvrtc.so.12, or torch 2.1's libnvrtc-672ee683.so.11.2; not the builtins.
_ON_LINUX = r"libnvrtc(?:-[0-9a-f]{8})?\.so\.(\d+)(?:\.\d+)*"
_ON_WINDOWS = r"nvrtc64_(\d+)\d_0\.dll"
_NVRTC_FILE = re.compile(_ON_WINDOWS if os.name == "nt" else _ON_LINUX)
_LIBRARY_FOLDERS = (
    ("bin", "bin/x86_64", "bin/x64", "Library/bin") if os.name == "nt" else ("lib", "lib64")
)
_HEADER_FOLDERS = ("include", "targets/x86_64-linux/include", "Library/include")


def clang_executable() -> Path:
    if os.name == "nt":
        zig = find_spec("ziglang")
        return Path(zig.origin if zig and zig.origin else "ziglang/missing").with_name("zig.exe")
    return Path(_core.__file__).with_name("ds-jit-clang")


def nvrtc_executable() -> Path:
    return Path(_core.__file__).with_name("ds-jit-nvrtc.exe" if os.name == "nt" else "ds-jit-nvrtc")


def cuda_header_folders(major: int) -> list[Path]:
    """The include folders of the first installation of this CUDA release that has headers."""
    for prefix in [*_prefixes("cuda_runtime"), Path("/usr")]:
        for folder in (prefix / name for name in _HEADER_FOLDERS):
            if _cuda_major_of(folder) == major:
                return [folder, *filter(os.path.isdir, _companions_of(prefix, folder))]
    return []


def _companions_of(prefix: Path, folder: Path) -> list[Path]:
    """Where the headers of CCCL, the compiler and cuRAND are, if the runtime's are in `folder`.

    pip may have put some of the wheels in another site-packages than torch's.
    """
    if prefix.name == "cuda_runtime":
        roots = dict.fromkeys([prefix.parent, *(root / "nvidia" for root in package_roots())])
        names = ("cuda_cccl", "cuda_nvcc", "curand")
        return [root / name / "include" for root in roots for name in names]
    others = [each / "include" for each in _prefixes("cuda_runtime") if each.name == prefix.name]
    others = [each for each in others if each != folder and prefix.parent.name == "nvidia"]
    return [folder / "cccl", *others, *(each / "cccl" for each in others)]


def nvrtc_libraries() -> list[Path]:
    """Every NVRTC library found: those of torch's CUDA release first, then in search order."""
    found: dict[str, tuple[Path, str]] = {}
    for folder in library_folders("cuda_nvrtc"):
        for name in sorted(names_in(folder), key=len):
            if match := _NVRTC_FILE.fullmatch(name):
                path = folder / name
                found.setdefault(os.path.realpath(path), (path, match[1]))

    torch_cuda = getattr(sys.modules.get("torch.version"), "cuda", None) or ""
    ranked = sorted(found.values(), key=lambda item: item[1] != torch_cuda.partition(".")[0])
    return [path for path, _ in ranked]


def cufile_library() -> Path:
    if os.name == "nt":
        raise UnavailableError("NVIDIA has no cuFile for Windows; use async_io instead")
    for folder in library_folders("cufile"):
        if (library := folder / "libcufile.so.0").is_file():
            return library
    raise UnavailableError(
        "found no cuFile; it comes with torch 2.7 and later, or `pip install nvidia-cufile-cu12`"
    )


def native_handle(descriptor: int) -> int:
    if sys.platform == "win32":
        import msvcrt

        return msvcrt.get_osfhandle(descriptor)
    return descriptor


def toolkit_folders() -> list[Path]:
    named = [_core.setting(variable) for variable in ("CUDA_HOME", "CUDA_PATH")]
    usual = [Path(folder) for folder in (*named, "/usr/local/cuda", "/opt/cuda") if folder]
    return usual + sorted(Path("/usr/local").glob("cuda-*"), reverse=True)


def torch_folder() -> Path | None:
    torch = find_spec("torch")
    return Path(torch.origin).parent if torch and torch.origin else None


def package_roots() -> list[Path]:
    """Where wheels are installed, starting with torch's."""
    roots = [Path(entry) for entry in sys.path if os.path.isabs(entry)]
    return list(dict.fromkeys([torch.parent, *roots] if (torch := torch_folder()) else roots))


def header_folders_of(wheel: str) -> list[Path]:
    """`wheel` is a pattern for the folders of NVIDIA's packages."""
    return [prefix / name for prefix in _prefixes(wheel) for name in _HEADER_FOLDERS]


def _prefixes(wheel: str) -> list[Path]:
    """Where a part of CUDA may be installed: by NVIDIA's wheels, conda or a toolkit."""
    # Each wheel has a folder of its own up to CUDA 12, and they share nvidia/cu13 after that.
    wheels = [
        root / "nvidia" / name
        for root in package_roots()
        for name in sorted(names_in(root / "nvidia"))
        if re.fullmatch(rf"{wheel}|cu\d+", name)
    ]
    return [*wheels, Path(sys.prefix), Path(sys.base_prefix), *toolkit_folders()]


def _cuda_major_of(folder: Path) -> int | None:
    try:
        text = (folder / "cuda_runtime_api.h").read_bytes()
    except OSError:
        return None
    version = re.search(rb"#define CUDART_VERSION +(\d+)", text)
    return int(version[1]) // 1000 if version else None


def library_folders(wheel: str) -> list[Path]:
    folders = [torch / "lib"] if (torch := torch_folder()) else []
    folders += [prefix / name for prefix in _prefixes(wheel) for name in _LIBRARY_FOLDERS]

    search_path = os.environ.get("PATH" if os.name == "nt" else "LD_LIBRARY_PATH", "")
    folders += [Path(folder) for folder in search_path.split(os.pathsep) if os.path.isabs(folder)]
    return [*folders, Path("/usr/lib/x86_64-linux-gnu"), Path("/usr/lib64")]


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
            raise  # Or it would seem that NVRTC is not installed.
        return []
