"""The CPU time from installing a project to its first result, beside the project's own build.

ds_jit starts from an empty cache. Set TORCH_CUDA_ARCH_LIST to the one GPU that both build for.
"""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from results import OURS, record

RUNS = 5
PIP = ("-m", "pip", "-q")
BUILD_COMMANDS = {
    "ds_jit": ("-m", "ds_jit", "wheel"),
    "native": (*PIP, "wheel", "--no-deps", "--no-build-isolation", "--no-cache-dir"),
}
TIMED_IMPORT = """import importlib, sys, time, torch
start = time.perf_counter()
importlib.import_module(sys.argv[1])
print(time.perf_counter() - start)"""


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(builder: str, project: Path, module: str, use: list[str], folder: Path) -> list[float]:
    """The seconds to the first result, and those of a later import."""
    search_path = [str(folder / "site"), os.environ.get("PYTHONPATH")]
    variables = {
        **os.environ,
        "DS_JIT_CACHE_DIR": str(folder / "cache"),
        "PYTHONPATH": os.pathsep.join(filter(None, search_path)),
        "TORCH_NO_COMPILER_WRAPPER": "1",  # Or ccache might answer.
    }

    def python(*arguments: object) -> bytes:
        return subprocess.check_output([sys.executable, *map(str, arguments)], env=variables)

    copy = shutil.copytree(project, folder / "project")  # Its own build writes there.
    start = cpu_seconds_of_children()
    python(*BUILD_COMMANDS[builder], copy, "-w", folder)
    python(*PIP, "install", "--no-deps", "--target", folder / "site", *folder.glob("*.whl"))
    python(*use)
    spent = cpu_seconds_of_children() - start
    imports = [float(python("-c", TIMED_IMPORT, module).splitlines()[-1]) for _ in range(RUNS)]
    return [spent, statistics.median(imports)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder in which both builds then stay")
    parser.add_argument("project", type=Path, help="a folder with a setup.py")
    parser.add_argument("module", help="the extension whose import is timed")
    parser.add_argument("use", nargs=argparse.REMAINDER, help="a script that gives a result")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        root = options.keep or Path(temporary)
        (theirs, their_import), (ours, our_import) = (
            measure(builder, options.project, options.module, options.use, root / builder)
            for builder in ("native", "ds_jit")
        )
    name = options.project.name
    record("Packages", f"{name}, to the first result", {OURS: ours, "Its own build": theirs})
    record("Packages", f"{name}, a later import", {OURS: our_import, "Its own build": their_import})
