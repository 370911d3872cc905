"""A portable kernel against the memory's limit, and the memory that launches and programs keep."""

import argparse
import os
import tempfile
from functools import partial

import psutil
import torch

import ds_jit
from timing import median_times, synchronize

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
    a, b = x.view(torch.float32), y.view(torch.float32)
    limit, passes = ("copy", 2) if device == "cuda" else ("add_", 3)
    times = median_times(
        {
            limit: partial(b.copy_ if device == "cuda" else b.add_, a),
            "saxpy": partial(saxpy[SIZE], 0.5, x, y),
            "relu": partial(relu[SIZE], x, y),
            "gelu": partial(gelu[SIZE], x, y),
            "torch's gelu": partial(torch.ops.aten.gelu.out, x, out=y),
        }
    )
    # A CPU reads each cache line that it writes.
    moved = dict.fromkeys(times, passes) | {"saxpy": 3}
    rates = {name: moved[name] * x.nbytes / seconds for name, seconds in times.items()}
    ceiling = rates.pop(limit)
    shares = ", ".join(f"{name} {rate / ceiling:.0%}" for name, rate in rates.items())
    print(f"{dtype}: of {limit}'s {ceiling / 1e9:.0f} GB/s, {shares}", flush=True)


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
        print(f"{count} {what}: {host / 1e6:+.2f} MB on the host, {gpu / 1e6:+.2f} MB on the GPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("what", choices=["bandwidth", "memory"])
    parser.add_argument("--programs", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as os.environ["DS_JIT_CACHE_DIR"]:
        if options.what == "memory":
            growth(options.device, options.programs)
        else:
            for each in (torch.float32, torch.bfloat16):
                bandwidth(options.device, each)
