"""Runs every benchmark that this machine can, and keeps the results for render.py.

With enough cores, the GPU's benchmarks run beside the CPU's, each on cores of their own.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import results

HERE = Path(__file__).parent
HELD_TO_AVX2 = {"ATEN_CPU_CAPABILITY": "avx2", "_DS_JIT_CPU": "x86-64-v3"}
CORES_FOR_BOTH = 8

ON_THE_GPU = [
    "machine.py cuda",
    "first_use.py fused_adam",
    "optimizers.py cuda",
    "optimizers.py cuda --fsdp2",
    "ragged.py",
    "rows.py cuda",
    "portable.py cuda bandwidth",
    "generation.py",
    "bandwidth.py",
    "from_sources.py",
    "launch.py cuda",
    "extensions.py cuda",
    "triton_modules.py",
    "evoformer.py",
]
ON_TWO_CORES = [
    "machine.py cpu",
    "first_use.py cpu_adam",
    "launch.py cpu",
    "extensions.py cpu",
    "cpu_loops.py",
    "portable.py cpu bandwidth",
    "portable.py cpu memory",
]
WITH_AVX2 = ["optimizers.py cpu", "reflow.py", "reflow.py --log2-elements 16", "rows.py cpu"]
ON_FOUR_CORES = ["all_reduce.py", "storage.py --folder build"]


def run(commands: list[str], cores: list[int], variables: dict[str, str]) -> list[str]:
    """Returns those that failed."""
    pinned = ["taskset", "--cpu-list", ",".join(map(str, cores)), sys.executable]
    environment = os.environ | variables | {"OMP_NUM_THREADS": str(len(cores))}
    failed = []
    for command in commands:
        script, *arguments = shlex.split(command)
        if subprocess.call([*pinned, HERE / script, *arguments], env=environment) != 0:
            failed.append(command)
    return failed


def on_the_cpu(cores: list[int]) -> list[str]:
    failed = run(ON_TWO_CORES, cores[:2], {}) + run(WITH_AVX2, cores[:2], HELD_TO_AVX2)
    return failed + run(ON_FOUR_CORES, cores[:4], {})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    output = parser.parse_args().output.resolve()
    output.write_text("")
    os.environ.update({results.VARIABLE: str(output), "DS_JIT_EXTENSIONS": "never"})
    every_core = sorted(os.sched_getaffinity(0))
    side_by_side = len(every_core) >= CORES_FOR_BOTH
    with ThreadPoolExecutor(2 if side_by_side else 1) as pool:
        lanes = [pool.submit(on_the_cpu, every_core)]
        if shutil.which("nvidia-smi"):
            lanes.append(pool.submit(run, ON_THE_GPU, every_core[4 * side_by_side :], {}))
    if failures := [command for lane in lanes for command in lane.result()]:
        sys.exit(f"These benchmarks failed: {', '.join(failures)}")
