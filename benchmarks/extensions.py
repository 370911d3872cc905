"""A small extension through ds_jit.cpp_extension, beside torch's own build of the same source.

`sm_90` needs no GPU: it stops where the kernel is ready to be launched.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from first_use import measure_program
from results import OURS, record

CXX = """
void scale_on_gpu(const at::Tensor& x, float factor);

int64_t look(const at::Tensor& a, const at::Tensor& b, double c) { return a.size(0) + b.numel(); }
at::Tensor allocate(const at::Tensor& x) { return at::empty_like(x); }
at::Tensor forward(const at::Tensor& x) { return x.view({-1, 2}).sum(1); }

void scale(const at::Tensor& x, float factor) {
  TORCH_CHECK(x.is_contiguous(), "x must be contiguous");
#ifdef WITH_CUDA
  if (x.is_cuda()) return scale_on_gpu(x, factor);
#endif
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "scale", [&] {
    scalar_t* data = x.data_ptr<scalar_t>();
    at::parallel_for(0, x.numel(), 1 << 15, [=](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) data[i] = data[i] * factor + 1;
    });
  });
}"""
CUDA = """
#include <ATen/cuda/CUDAContext.h>
template <class T> __global__ void scale_each(T* x, int64_t count, float factor) {
  const int64_t i = blockIdx.x * int64_t{256} + threadIdx.x;
  if (i < count) x[i] = x[i] * factor + 1;
}
void scale_on_gpu(const at::Tensor& x, float factor) {
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "scale", [&] {
    scale_each<<<(x.numel() + 255) / 256, 256, 0, at::cuda::getCurrentCUDAStream()>>>(
        x.data_ptr<scalar_t>(), x.numel(), factor);
  });
}"""
RUNS = 3
MANY_KERNELS = 2000
CALLS = 2000


def load(load_inline: Callable[..., Any], device: str, name: str = "small") -> Any:
    on_gpu = device != "cpu"
    return load_inline(
        name,
        CXX,
        CUDA if on_gpu else None,
        functions=["look", "allocate", "forward", "scale"],
        extra_cflags=["-O3", "-fopenmp", *(["-DWITH_CUDA"] if on_gpu else [])],
    )


def table_for(device: str) -> str:
    return f"Extensions, {'CPU' if device == 'cpu' else 'GPU'}"


def loader_of(builder: str) -> Callable[..., Any]:
    if builder == "torch":
        from torch.utils import cpp_extension

        return cpp_extension.load_inline
    import ds_jit

    return lambda *args, **kwargs: ds_jit.cpp_extension.load_inline(*args, **kwargs)


def compile_for_hopper(module: Any, kernel: str) -> None:
    from ds_jit import _core

    jobs = [job for job in module.__ds_jit_extension__.jobs() if job.kernel.startswith(kernel)]
    _core.Prewarm(_core.plan([], [], jobs, [], _core.gpus("9.0"))[0]).run(0)


def first_call(builder: str, device: str, name: str) -> None:
    import torch

    load_inline, x = loader_of(builder), torch.ones(8, device="cuda" if device == "cuda" else "cpu")
    x.sum().item()
    print("ready", flush=True)
    input()
    start = time.perf_counter()
    module = load(load_inline, device, name)
    if (builder, device) == ("ds_jit", "sm_90"):
        compile_for_hopper(module, "scale_each<float>")
    module.scale(x, 2)
    assert x.tolist() == 8 * [3]
    print(json.dumps(time.perf_counter() - start), flush=True)
    os._exit(0)


def compare_first_calls(device: str, scratch: str) -> None:
    def measure(builder: str, cache: object, name: str, watch: bool = False) -> tuple[float, int]:
        command = [sys.executable, __file__, device, "--child", builder, name]
        return measure_program(command, {"DS_JIT_CACHE_DIR": f"{scratch}/{cache}"}, 0.01 * watch)

    memory = measure("ds_jit", "watched", "small", watch=True)[1]
    cold = statistics.median(measure("ds_jit", run, "small")[0] for run in range(RUNS))
    second = statistics.median(measure("ds_jit", run, "another")[0] for run in range(RUNS))
    warm = statistics.median(measure("ds_jit", 0, "small")[0] for _ in range(RUNS))
    peer_cold, peer_memory = measure("torch", 0, "small", watch=True)
    peer_warm = statistics.median(measure("torch", 0, "small")[0] for _ in range(RUNS))
    table = table_for(device)
    record(table, "The first call, empty cache", {OURS: cold, "torch": peer_cold})
    record(table, "Its memory", {OURS: memory, "torch": peer_memory}, "bytes")
    record(table, "The first call, after another extension", {OURS: second, "torch": peer_cold})
    record(table, "The first call, from the cache", {OURS: warm, "torch": peer_warm})


def list_many_kernels() -> None:
    import psutil

    from ds_jit import _core

    text = "".join(f"__global__ void k{n}(int* x) {{ *x = {n}; }}\n" for n in range(MANY_KERNELS))
    module = loader_of("ds_jit")("many", "", text, is_python_module=False)
    before = psutil.Process().memory_info().rss
    tasks = _core.plan([], [], module.__ds_jit_extension__.jobs(), [], _core.gpus("9.0"))[0]
    grown = psutil.Process().memory_info().rss - before
    record(table_for("cuda"), f"Listing {len(tasks):,} kernels", {OURS: grown}, "bytes")


def compare_calls(device: str) -> None:
    import torch

    from timing import median_times, repeat

    modules = {builder: load(loader_of(builder), device) for builder in ("ds_jit", "torch")}
    small, large = torch.ones(8, device=device), torch.ones(1 << 26, device=device)
    calls = {
        "Reading the sizes of two tensors": ("look", small, small, 1.0),
        "`at::empty_like`": ("allocate", small),
        "`view` and then `sum`": ("forward", small),
        "Scaling 8 elements": ("scale", small, 0.5),
    }
    for title, (name, *arguments) in calls.items():
        steps = {
            key: partial(repeat, CALLS, getattr(m, str(name)), *arguments)
            for key, m in modules.items()
        }
        times = median_times(dict(steps), wait=False)
        record(table_for(device), title, {who: each / CALLS for who, each in times.items()})
    times = median_times({key: partial(m.scale, large, 0.5) for key, m in modules.items()})
    record(table_for(device), "Scaling 2^26 elements", times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda", "sm_90"])
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        first_call(options.child[0], options.device, options.child[1])
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(
            DS_JIT_DISABLE="1", TORCH_EXTENSIONS_DIR=folder, TORCH_NO_COMPILER_WRAPPER="1"
        )
        if options.device == "sm_90":
            os.environ["TORCH_CUDA_ARCH_LIST"] = "9.0"
        compare_first_calls(options.device, folder)
        list_many_kernels() if options.device == "sm_90" else compare_calls(options.device)
