"""Fetches a pinned set of conda-forge packages, once, and prints the folder that holds it.

The sets live in the user's cache directory, under `ds_jit-build`. An installed ds_jit needs none
of them.
"""

import argparse
import asyncio
import hashlib
import os
from pathlib import Path

import platformdirs
import rattler

import windows_files

PACKAGE_SETS = {
    # The sysroot is what makes the wheel manylinux_2_28. GCC provides the static libstdc++.
    # windows_packages.txt repeats the versions of Clang and of the header libraries.
    "native": [
        "clangdev ==22.1.0",
        "llvmdev ==22.1.0",
        "lld ==22.1.0",
        "gxx_impl_linux-64 ==14.3.0",
        "sysroot_linux-64 ==2.28",
        "patchelf ==0.17.2",
        "zlib ==1.3.2",
        "zstd-static ==1.5.7",
        "xxhash ==0.8.3",
        "spdlog ==1.17.0",
        "fmt ==12.1.0",
        "doctest ==2.5.2",
        "dlpack ==1.3",
        "libsqlite ==3.54.1 h0737f62_*",  # The build without ICU.
    ],
    "nvrtc": ["python 3.12.*", "cuda-nvrtc 12.6.*"],  # A user's conda environment, for a test.
    **{f"ffmpeg-python3.{minor}": [f"python 3.{minor}.*", "ffmpeg"] for minor in range(10, 15)},
    **{f"python3.{minor}": [f"python 3.{minor}.*"] for minor in range(10, 15)},
    **{f"wine-python3.{minor}": [f"python 3.{minor}.*"] for minor in range(10, 15)},
}
WINDOWS_SETS = {
    f"windows3.{minor}": windows_files.packages_for(f"3.{minor}") for minor in range(10, 15)
}


async def install(packages: list[str], prefix: Path, for_windows: bool) -> None:
    platform = rattler.Platform("win-64") if for_windows else rattler.Platform.current()
    machine = [] if for_windows else rattler.VirtualPackage.detect()
    records = await rattler.solve(
        ["conda-forge"], packages, platforms=[platform, "noarch"], virtual_packages=machine
    )
    await rattler.install(records, prefix, platform=platform, show_progress=False)


def fetch(name: str) -> Path:
    packages = WINDOWS_SETS.get(name) or PACKAGE_SETS[name]
    digest = hashlib.sha256("\n".join(map(str, packages)).encode()).hexdigest()[:12]
    prefix = platformdirs.user_cache_path("ds_jit-build") / f"{name}-{digest}"
    complete = prefix / ".complete"
    if not complete.exists():
        if name in WINDOWS_SETS:
            for package in WINDOWS_SETS[name]:
                windows_files.take(package, prefix)
        else:
            asyncio.run(install(PACKAGE_SETS[name], prefix, name.startswith("wine")))
        complete.touch()
    return prefix


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=[*PACKAGE_SETS, *WINDOWS_SETS])
    print(fetch(parser.parse_args().name), flush=True)
    os._exit(0)  # rattler's threads may still be running, and can crash Python as it shuts down.
