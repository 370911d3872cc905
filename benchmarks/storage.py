"""async_io's throughput, beside DeepSpeed's libaio build and fio. They need libaio-dev and fio."""

import argparse
import json
import os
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

ROUNDS = 7
SETTINGS = [(1 << 20, 8, 1), (1 << 20, 32, 2), (128 << 10, 32, 1)]  # Block, depth and threads.
# For fio, which is half as fast when a block is scattered over small pages.
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


def through_op(handle: Any, buffer: torch.Tensor, path: Path, verb: str) -> float:
    start = time.perf_counter()
    getattr(handle, f"sync_p{verb}")(buffer, str(path))
    return buffer.nbytes / (time.perf_counter() - start)


def through_fio(block: int, depth: int, threads: int, path: Path, verb: str) -> float:
    share = path.stat().st_size // threads
    options = {"filename": path, "rw": verb, "bs": block, "iodepth": depth, "numjobs": threads}
    options |= {"size": share, "offset_increment": share, "direct": 1, "ioengine": "libaio"}
    command = ["fio", "--name=peer", "--group_reporting", "--output-format=json"]
    command += [f"--{name}={value}" for name, value in options.items()]
    printed = subprocess.check_output(command, env=os.environ | HUGE_PAGES)
    return float(json.loads(printed)["jobs"][0][verb]["bw_bytes"])


def main(folder: Path, size: int) -> None:
    ours, path = ds_jit.load("async_io"), folder / "data"
    ops = {"ds_jit": ours, "DeepSpeed": peers.built_elsewhere("async_io")}
    data = torch.randint(256, (size,), dtype=torch.uint8)
    before = psutil.Process().memory_info().rss
    handle = ours.aio_handle()
    handle.async_pwrite(data, path)
    extra = psutil.Process().memory_info().rss - before
    handle.wait()
    print(f"an unpinned write of {size >> 20} MiB takes {extra >> 20} MiB of buffers")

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
        steps["fio"] = partial(through_fio, block, depth, threads)
        for verb in ("write", "read"):
            rounds = [
                {name: step(path, verb) for name, step in steps.items()} for _ in range(ROUNDS)
            ]
            rates = ", ".join(
                f"{name} {median(r[name] for r in rounds) / 1e9:.2f}" for name in steps
            )
            print(f"{verb}, {block >> 10} KiB x {depth} x {threads} threads: {rates} GB/s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", default=".", help="on the disk to measure")
    parser.add_argument("--mib", type=int, default=1024, help="the file's size")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        main(Path(scratch), options.mib << 20)
