"""The CPU time from a project's folder to kernels for sm_90, beside the project's own build.

ds_jit starts from an empty cache, and compiles one instance of each kernel template.
No GPU is needed.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path


def cpu_seconds_of(*arguments: object, **variables: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, env=os.environ | variables, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compile_wheel(wheel: Path) -> None:
    from ds_jit import _core
    from ds_jit._packaged import host_code
    from ds_jit._packaged.manifest import Manifest

    zipfile.ZipFile(wheel).extractall(wheel.parent)
    (folder,) = wheel.parent.glob("*.ds_jit")
    extensions = map(_core.Extension, host_code.fetch(Manifest.read(folder)))
    jobs = [job for each in extensions for job in each.jobs() if job.is_for_gpu]
    one_of_each = {job.kernel.partition("<")[0]: job for job in jobs}
    tasks = _core.plan([], [], list(one_of_each.values()), [], _core.gpus("9.0"))[0]
    work = _core.Prewarm(tasks)
    for task in range(len(tasks)):
        work.run(task)


def compare(project: Path, scratch: Path) -> None:
    copy = shutil.copytree(project, scratch / "project")  # Its own build writes there.
    cache = str(scratch / "cache")
    ours = cpu_seconds_of(
        "-m", "ds_jit", "wheel", copy, "-w", scratch / "a", DS_JIT_CACHE_DIR=cache
    )
    ours += cpu_seconds_of(__file__, "--child", *scratch.glob("a/*.whl"), DS_JIT_CACHE_DIR=cache)

    pip = ("-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--no-cache-dir")
    theirs = cpu_seconds_of(*pip, copy, "-w", scratch / "b", DS_JIT_DISABLE="1")
    (native,) = scratch.glob("b/*.whl")
    assert any(name.endswith(".so") for name in zipfile.ZipFile(native).namelist())
    print(
        f"{project}: {ours:.0f} s; its own build {theirs:.0f} s; {theirs / ours:.1f}x", flush=True
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", type=Path, help="folders with a setup.py")
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        compile_wheel(options.child)
    os.environ.update(TORCH_CUDA_ARCH_LIST="9.0", TORCH_NO_COMPILER_WRAPPER="1", MAX_JOBS="1")
    for each in options.projects:
        with tempfile.TemporaryDirectory() as temporary:
            compare(each, Path(temporary))
