"""Hides every build tool and header, then runs its arguments. Needs its own mount namespace."""

import ctypes
import os
import re
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

TOOL = re.compile(
    r"(.*-)?(cc|c\+\+|cpp|gcc|g\+\+|clang|clang\+\+|as|ld|ld\.(bfd|gold|lld)|lld|ninja|nvcc|ptxas)(-[\d.]+)?"
)
# Every ds_jit is installed with these.
DEPENDENCIES = ("cuda_cccl", "cuda_nvcc", "cuda_profiler_api", "cuda_runtime")
MS_BIND = 4096
libc = ctypes.CDLL(None, use_errno=True)


def mount(source, target, kind, flags):
    if libc.mount(source, os.fsencode(target), kind, flags, None) != 0:
        raise OSError(ctypes.get_errno(), f"cannot hide {target}")


keeps_wheels_headers = sys.argv[1] == "--keep-wheels-headers" and sys.argv.pop(1)
checkout = Path(__file__).parents[3]
torch = find_spec("torch")
packages = Path(torch.origin).parents[1] if torch else Path(sysconfig.get_path("purelib"))
other_wheels = [each for each in packages.glob("nvidia/*") if each.name not in DEPENDENCIES]
folders = [
    *map(Path, ["/usr/include", "/usr/local/include", "/usr/lib/gcc", "/usr/libexec/gcc"]),
    *Path("/usr/lib").glob("llvm*"),
    *Path("/usr/local").glob("cuda*"),
    *([] if keeps_wheels_headers else (wheel / "include" for wheel in other_wheels)),
    *(wheel / "bin" for wheel in other_wheels),
    packages / "torch/include",
    Path(sysconfig.get_path("include")),
    *Path.home().glob(".cache/ds_jit-build/*"),
    Path.home() / ".cache/torch_extensions",
    *(checkout / name for name in ("extension", "kernels_src", "python")),
    *(folder for folder in checkout.glob("build/*") if folder.name not in ("packages", "peers")),
]
needed = [Path(sys.executable), Path(sys.base_prefix), packages]
for folder in folders:
    if folder.is_dir() and not any(path.is_relative_to(folder) for path in needed):
        mount(b"tmpfs", folder, b"tmpfs", 0)

search_path = [*os.get_exec_path(), "/usr/bin", "/usr/local/bin", sysconfig.get_path("scripts")]
for folder in search_path:
    for tool in Path(folder).glob("*"):
        if TOOL.fullmatch(tool.name) and tool.is_file():
            mount(b"/dev/null", tool, None, MS_BIND)

for name in ("CUDA_HOME", "CUDA_PATH", "CC", "CXX"):
    os.environ.pop(name, None)
os.execvp(sys.argv[1], sys.argv[1:])
