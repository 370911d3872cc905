"""async_io's throughput, beside DeepSpeed's libaio build, and beside fio if that is installed."""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import psutil
import torch

import ds_jit
import peers
from results import OURS, record

ROUNDS = 7
SETTINGS = [(1 << 20, 8, 1), (1 << 20, 32, 2), (128 << 10, 32, 1)]  # Block, depth and threads.
# For fio, which is half as fast when a block is scattered over small pages.
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


def through_op(handle: Any, buffer: torch.Tensor, path: Path, verb: str) -> float:
    start = time.perf_counter()
    getattr(handle, f"sync_p{verb}")(buffer, str(path))
    return time.perf_counter() - start


def through_fio(block: int, depth: int, threads: int, path: Path, verb: str) -> float:
    share = path.stat().st_size // threads
    options = {"filename": path, "rw": verb, "bs": block, "iodepth": depth, "numjobs": threads}
    options |= {"size": share, "offset_increment": share, "direct": 1, "ioengine": "libaio"}
    command = ["fio", "--name=peer", "--group_reporting", "--output-format=json"]
    command += [f"--{name}={value}" for name, value in options.items()]
    printed = subprocess.check_output(command, env=os.environ | HUGE_PAGES)
    return path.stat().st_size / float(json.loads(printed)["jobs"][0][verb]["bw_bytes"])


def main(folder: Path, size: int) -> None:
    ours, path = ds_jit.load("async_io"), folder / "data"
    ops = {OURS: ours, "DeepSpeed": peers.built_elsewhere("async_io")}
    data = torch.randint(256, (size,), dtype=torch.uint8)
    before = psutil.Process().memory_info().rss
    handle = ours.aio_handle()
    handle.async_pwrite(data, path)
    extra = psutil.Process().memory_info().rss - before
    handle.wait()
    record("Storage", "The staging buffers of a write that is not pinned", {OURS: extra}, "bytes")

    buffers = {
        name: op.aio_handle().new_cpu_locked_tensor(size, data).copy_(data)
        for name, op in ops.items()
    }
    for block, depth, threads in SETTINGS:
        steps = {
            name: partial(
                through_op, op.aio_handle(block, depth, False, True, threads), buffers[name]
            )
            for name, op in ops.items()
        }
        if shutil.which("fio"):
            steps["fio"] = partial(through_fio, block, depth, threads)
        for verb in ("write", "read"):
            rounds = [
                {name: step(path, verb) for name, step in steps.items()} for _ in range(ROUNDS)
            ]
            title = f"{verb.capitalize()}, {block >> 10:,} KiB x {depth} x {threads}"
            record("Storage", title, {name: median(r[name] for r in rounds) for name in steps})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", default=".", help="on the disk to measure")
    parser.add_argument("--mib", type=int, default=512, help="the file's size")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        main(Path(scratch), options.mib << 20)
