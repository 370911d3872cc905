"""A portable kernel against the memory's limit, and the memory that launches and programs keep."""

import argparse
import os
import tempfile
from functools import partial

import psutil
import torch

import ds_jit
from results import OURS, record
from timing import Step, median_times, synchronize

SOURCE = """#include <ds_jit/kernel.h>
template <class T>
DS_JIT_KERNEL saxpy(int64_t i, float a, ds_jit::span<const T> x, ds_jit::span<T> y) {
  y[i] += a * x[i];
}
template <class T>
DS_JIT_KERNEL relu(int64_t i, ds_jit::span<const T> x, ds_jit::span<T> y) {
  y[i] = max(x[i], 0.0F);
}
template <class T>
DS_JIT_KERNEL gelu(int64_t i, ds_jit::span<const T> x, ds_jit::span<T> y) {
  y[i] = 0.5F * x[i] * (1 + erf(0.70710678F * x[i]));
}"""
SIZE = 2**28


def bandwidth(device: str, dtype: torch.dtype) -> None:
    saxpy, relu, gelu = map(ds_jit.Program(SOURCE).kernel, ("saxpy", "relu", "gelu"))
    x, y = (torch.empty(SIZE, dtype=dtype, device=device).uniform_(-2, 2) for _ in "xy")
    aten = torch.ops.aten
    # A CPU reads each cache line that it writes.
    passes = 2 if device == "cuda" else 3
    cases: dict[str, tuple[int, Step, Step]] = {
        "`y += a*x`": (3, partial(saxpy[SIZE], 0.5, x, y), partial(y.add_, x, alpha=0.5)),
        "ReLU": (passes, partial(relu[SIZE], x, y), partial(aten.clamp_min.out, x, 0, out=y)),
        "GELU": (passes, partial(gelu[SIZE], x, y), partial(aten.gelu.out, x, out=y)),
    }
    for name, (count, ours, torchs) in cases.items():
        title = f"{name}, {'GPU' if device == 'cuda' else 'CPU'}, {dtype}"
        times = median_times({OURS: ours, "torch": torchs}, 15 if device == "cuda" else 5)
        record("Portable kernels", title, times, moved={device: count * x.nbytes})


def memory_in_use(device: str) -> tuple[int, int]:
    synchronize()
    free, total = torch.cuda.mem_get_info() if device == "cuda" else (0, 0)
    return psutil.Process().memory_info().rss, total - free


def growth(device: str, programs: int) -> None:
    x = torch.zeros(8, device=device)
    saxpy = ds_jit.Program(SOURCE).kernel("saxpy")

    def make_and_drop(number: int) -> None:
        ds_jit.Program(SOURCE, defines={"NUMBER": number}).kernel("saxpy")[8](1, x, x)

    def launch(_: int) -> None:
        saxpy[8](1, x, x)

    for what, count, warm_up, action in [
        ("launches", 10**6, 10**4, launch),
        ("programs", programs, 100, make_and_drop),
    ]:
        for number in range(-warm_up, count):
            if number == 0:
                before = memory_in_use(device)
            action(number)
        host, gpu = (now - then for now, then in zip(memory_in_use(device), before, strict=True))
        record("Memory that stays", f"{count:,} {what} on {device}", {OURS: host + gpu}, "bytes")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("what", choices=["bandwidth", "memory"])
    parser.add_argument("--programs", type=int, default=500)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as os.environ["DS_JIT_CACHE_DIR"]:
        if options.what == "memory":
            growth(options.device, options.programs)
        else:
            for each in (torch.float32, torch.bfloat16):
                bandwidth(options.device, each)
