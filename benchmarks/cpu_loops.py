"""torch.compile's CPU kernels and an extension's OpenMP loops, built by g++ and by ds_jit."""

import argparse
import functools
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from unittest import mock

import torch
from torch import nn
from torch.utils import cpp_extension

import ds_jit.cpp_extension
from ds_jit._hook import inductor_cpu
from results import record
from timing import Step

LOOPS = """
#include <pybind11/pybind11.h>
#include <cmath>

void smooth(uintptr_t from, uintptr_t to, int64_t count) {
  const auto* x = reinterpret_cast<const float*>(from);
  auto* y = reinterpret_cast<float*>(to);
#pragma omp parallel for
  for (int64_t i = 1; i < count - 1; ++i) y[i] = 0.5f * x[i] + 0.25f * (x[i - 1] + x[i + 1]);
}

double total(uintptr_t from, uintptr_t, int64_t count) {
  const auto* x = reinterpret_cast<const float*>(from);
  double sum = 0;
#pragma omp parallel for reduction(+ : sum) schedule(dynamic, 1024)
  for (int64_t i = 0; i < count; ++i) sum += std::exp(x[i]);
  return sum;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("smooth", smooth).def("total", total); }
"""

TABLE = "CPU loops"

Cases = Iterator[tuple[str, dict[str, Step]]]


def graphs() -> Cases:
    layers = nn.Linear(256, 1024), nn.GELU(), nn.Linear(1024, 256), nn.LayerNorm(256)
    cases: dict[str, tuple[Callable[..., torch.Tensor], tuple[int, ...]]] = {
        "MLP": (nn.Sequential(*layers), (256, 256)),
        "Softmax": (lambda x: x.softmax(-1), (512, 1024)),
        "`tanh(x) * sigmoid(x)`": (lambda x: x.tanh() * x.sigmoid(), (512, 1024)),
        "`x + 1`, 64 elements": (lambda x: x + 1, (64,)),
    }
    for title, (function, shape) in cases.items():
        x, steps, builds = torch.randn(shape), {}, {}
        for builder in "g++", "ds_jit":
            with mock.patch.object(inductor_cpu, "is_served", lambda b=builder: b == "ds_jit"):
                steps[builder], builds[builder] = compiled(function, x)
        record(TABLE, f"{title}: compiling", builds)
        yield title, steps


def compiled(function: Callable[..., torch.Tensor], x: torch.Tensor) -> tuple[Step, float]:
    """Without Dynamo, whose cache would give both builders the same code."""
    from torch._inductor.utils import fresh_cache
    from torch.fx.experimental.proxy_tensor import make_fx

    graph = make_fx(function)(x)
    with fresh_cache():
        start = time.perf_counter()
        built = torch._inductor.compile(graph, [x])
        seconds = time.perf_counter() - start
    assert callable(built)
    torch.testing.assert_close(built(x), function(x))
    return functools.partial(built, x), seconds


def loops() -> Cases:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as source:
        print(LOOPS, file=source, flush=True)
        loaders = {"g++": cpp_extension.load, "ds_jit": ds_jit.cpp_extension.load}
        modules = {
            builder: load(f"loops{index}", [source.name], extra_cflags=["-O3", "-fopenmp"])
            for index, (builder, load) in enumerate(loaders.items())
        }
    for name, count in ("smooth", 64), ("smooth", 1 << 20), ("total", 1 << 20):
        x, y = torch.randn(count), torch.empty(count)
        arguments = x.data_ptr(), y.data_ptr(), count
        steps: dict[str, Step] = {
            builder: functools.partial(getattr(module, name), *arguments)
            for builder, module in modules.items()
        }
        yield f"OpenMP's {name}, {count:,} elements", steps


def compare(title: str, steps: dict[str, Step], clock: Callable[[], float]) -> None:
    times: dict[str, list[float]] = {builder: [] for builder in steps}
    for builder in [*steps] * 31:
        start = clock()
        for _ in range(20):
            steps[builder]()
        times[builder].append((clock() - start) / 20)
    record(TABLE, title, {builder: statistics.median(each) for builder, each in times.items()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="*", default=["graphs", "loops"])
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    options = parser.parse_args()
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    with torch.no_grad():
        for subject in options.subjects:
            for case in {"graphs": graphs, "loops": loops}[subject]():
                compare(*case, time.process_time if options.cpu_time else time.perf_counter)
