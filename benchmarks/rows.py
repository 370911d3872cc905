"""Portable RMSNorm and softmax beside torch, Triton and CuPy, and a view beside a span."""

import argparse
import ctypes
import importlib
import os
import tempfile
from collections.abc import Callable
from functools import partial
from types import ModuleType

import torch

import ds_jit
from results import OURS, record, shown
from timing import Step, median_times

# A shared machine stalls its cores in bursts, which a contest on the CPU must outlast.
ROUNDS = {"cpu": 401, "cuda": 101}
PROGRAM = ds_jit.Program("""#include <ds_jit/kernel.h>
template <class T>
DS_JIT_KERNEL rms_norm(ds_jit::team team, const T* x, ds_jit::span<const T> weight, T* y) {
  const int64_t width = weight.size();
  x += team.index() * width, y += team.index() * width;
  const float squares = team.sum(width, [](float v) { return v * v; }, x);
  const float scale = rsqrt(squares / width + 1e-6F);
  team.transform(width, y, [&](float v, float w) { return v * scale * w; }, x, weight.data());
}
template <class T>
DS_JIT_KERNEL softmax(ds_jit::team team, int64_t width, const T* x, T* y) {
  x += team.index() * width, y += team.index() * width;
  const float top = team.max(width, [](float v) { return v; }, x);
#ifdef __CUDACC__  // This is how Triton computes its exp.
  const auto power = [&](float v) { return exp2f((v - top) * 1.44269504F); };
#else  // Here, a second exponential costs more than keeping the first.
  const auto power = [&](float v) { return exp(v - top); };
  if (float own[16384]; width <= 16384) {
    float* kept = sizeof(T) == sizeof(float) ? reinterpret_cast<float*>(y) : own;
    const float share = 1 / team.sum(width, [&](int64_t j) { return kept[j] = power(x[j]); });
    return team.transform(width, y, [&](float v) { return v * share; }, kept);
  }
#endif
  const float share = 1 / team.sum(width, power, x);
  team.transform(width, y, [&](float v) { return power(v) * share; }, x);
}
template <class T>
DS_JIT_KERNEL by_span(int64_t i, ds_jit::span<const T> x, ds_jit::span<T> y) {
  y[i] += 0.5F * x[i];
}
template <class T>
DS_JIT_KERNEL by_view(ds_jit::index<2> at, ds_jit::view<const T, 2> x, ds_jit::view<T, 2> y) {
  y[at] += 0.5F * x[at];
}""")
rms_norm, softmax, by_span, by_view = map(
    PROGRAM.kernel, ("rms_norm", "softmax", "by_span", "by_view")
)


def gpu_peers() -> dict[str, ModuleType]:
    peers = {}
    for name in ("Triton", "CuPy"):
        try:
            peers[name] = importlib.import_module(f"rows_{name.lower()}")
        except ImportError as error:
            print(f"{name} is absent: {error}")
    return peers


def with_result_like(
    x: torch.Tensor, launch: Callable[..., None], *arguments: object
) -> torch.Tensor:
    y = torch.empty_like(x)
    launch(*arguments, y)
    return y


def rows(x: torch.Tensor, peers: dict[str, ModuleType]) -> None:
    """Every contestant allocates its result, since torch's RMSNorm cannot be given one."""
    width = x.shape[1]
    weight = torch.randn_like(x[0])
    contests: dict[str, dict[str, Step]] = {
        "RMSNorm": {
            OURS: partial(with_result_like, x, rms_norm[len(x)], x, weight),
            "torch": partial(torch.nn.functional.rms_norm, x, [width], weight, 1e-6),
            **{name: partial(peer.rms_norm, x, weight) for name, peer in peers.items()},
        },
        "Softmax": {
            OURS: partial(with_result_like, x, softmax[len(x)], width, x),
            "torch": partial(x.softmax, 1),
            **{name: partial(peer.softmax, x) for name, peer in peers.items()},
        },
    }
    for what, steps in contests.items():
        for step in steps.values():
            torch.testing.assert_close(step(), steps["torch"]())
        table = f"Teams, {'GPU' if x.is_cuda else 'CPU'}"
        moved: dict[str, float] = {"cuda": 2 * x.nbytes} if x.is_cuda else {}
        times = median_times(steps, ROUNDS[x.device.type])
        record(table, f"{what}, {x.dtype}, {width:,}", times, moved=moved)


def views(x: torch.Tensor) -> None:
    y = torch.zeros_like(x)
    launches = {"span": by_span[x.numel()], "view": by_view[x.shape]}
    steps: dict[str, Step] = {name: partial(launch, x, y) for name, launch in launches.items()}
    times = median_times(steps, ROUNDS[x.device.type])
    title = f"{'GPU' if x.is_cuda else 'CPU'}, {x.dtype}, {x.shape[1]:,}"
    record("Views", title, {OURS: times["view"]}, notes={"A span": shown(times["span"])})


def keep_freed_memory() -> None:
    """Otherwise glibc gives some results new pages, whose faults take longer than the kernels."""
    trim_threshold, mmap_max = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, 2**30)
    ctypes.CDLL(None).mallopt(mmap_max, 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    device = parser.parse_args().device
    keep_freed_memory()
    size = 2**28 if device == "cuda" else 2**22
    peers = gpu_peers() if device == "cuda" else {}
    with tempfile.TemporaryDirectory() as os.environ["DS_JIT_CACHE_DIR"]:
        for dtype in (torch.float32, torch.bfloat16):
            values = torch.randn(size, device=device).to(dtype)
            for width in (1024, 4096, 16384):
                rows(values.view(-1, width), peers)
            for width in (4, 4096):
                views(values.view(-1, width))
