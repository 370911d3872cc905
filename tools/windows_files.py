"""Takes the files that a build for Windows needs out of conda-forge's packages.

The packages are not installed: some are for Linux, and have links that Windows would not create.
windows_packages.txt pins them. Its Clang must be that of the build for Linux, since Clang's CUDA
headers are a part of the keys, and one pack serves both systems.
"""

import hashlib
import io
import tarfile
import urllib.request
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import rattler
import zstandard

LLVM_FOLDERS = ("-c", "/ADT", "/BinaryFormat", "/Config", "/Support", "/TargetParser")
# What is taken of each, if it is not include/.
FOLDERS = {
    "llvmdev": tuple(f"include/llvm{each}/" for each in LLVM_FOLDERS),
    "clang-22": ("lib/clang/22/include/",),
    "libsqlite": ("Library/bin/", "Library/include/"),
    "python": ("include/", "libs/"),
}


class Package(NamedTuple):
    sha256: str
    file: str

    @property
    def name(self) -> str:
        return Path(self.file).name.rsplit("-", 2)[0]


def packages_for(python: str) -> list[Package]:
    lines = Path(__file__).with_name("windows_packages.txt").read_text().splitlines()
    pinned = (Package(*line.split()) for line in lines)
    return [each for each in pinned if each.name != "python" or f"-{python}." in each.file]


def download(package: Package) -> bytes:
    url = f"{rattler.Channel('conda-forge').base_url.rstrip('/')}/{package.file}"
    request = urllib.request.Request(url, headers={"User-Agent": "ds-jit"})
    with urllib.request.urlopen(request, timeout=120) as response:
        content: bytes = response.read()
    if hashlib.sha256(content).hexdigest() != package.sha256:
        raise OSError(f"The download of {url} is damaged")
    return content


def take(package: Package, prefix: Path) -> None:
    folder = prefix / "python" if package.name == "python" else prefix
    with (
        ZipFile(io.BytesIO(download(package))) as outer,
        outer.open(f"pkg-{Path(package.file).stem}.tar.zst") as compressed,
        zstandard.ZstdDecompressor().stream_reader(compressed) as plain,
        tarfile.open(fileobj=plain, mode="r|") as archive,
    ):
        for entry in archive:
            is_wanted = entry.name.startswith(FOLDERS.get(package.name, "include/"))
            if is_wanted and entry.isfile() and (content := archive.extractfile(entry)):
                path = folder / entry.name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.read())
