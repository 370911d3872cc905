"""Takes the files that a build for Windows needs out of conda-forge's packages.

The packages are not installed: some are for Linux, and have links that Windows would not create.
"""

import asyncio
import hashlib
import tempfile
from pathlib import Path
from typing import NamedTuple

import rattler
from rattler import package_streaming


class Part(NamedTuple):
    platform: str
    package: str
    starts: tuple[str, ...] = ("include/",)  # Of the paths to take.
    into: str = "."


async def download(part: Part, gateway: rattler.Gateway, folder: Path) -> Path:
    platform = rattler.Platform(part.platform)
    (records,) = await gateway.query(["conda-forge"], [platform], [part.package], recursive=False)
    usual = [record for record in records if not record.track_features]  # Not free-threaded.
    record = max(usual, key=lambda each: (each.version, each.build_number))
    path = folder / record.file_name
    await package_streaming.download_to_path(rattler.Client.default_client(), record.url, path)
    if hashlib.sha256(path.read_bytes()).digest() != record.sha256:
        raise OSError(f"The download of {record.url} is damaged")
    return path


async def take(parts: list[Part], folder: Path) -> None:
    gateway = rattler.Gateway()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        packages = await asyncio.gather(*(download(part, gateway, Path(scratch)) for part in parts))
        for part, package in zip(parts, packages, strict=True):
            archive = await package_streaming.PackageArchive.from_path(package)
            async for entry in archive.stream():
                if entry.is_file and entry.name.startswith(part.starts):
                    path = folder / part.into / entry.name
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(await entry.read())
