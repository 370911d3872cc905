"""A user's small kernel beside its peers: the first call, and the host's time for each later one.

The kernel takes two tensors and an int. load_inline needs g++ and ninja, and on a GPU nvcc.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from typing import Any

import torch
from torch.utils.cpp_extension import load_inline

import ds_jit
from results import OURS, record, shown
from timing import Step, median_times, synchronize

SIZE = 256
BARE = "A bare `cuLaunchKernel`"
LAUNCHES = 500  # Fewer than fill the driver's queue, where a launch would wait for the GPU.

PLAIN = """extern "C" __global__ void add(const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] + n;
}"""
PORTABLE = """#include <ds_jit/kernel.h>
DS_JIT_KERNEL add(int64_t i, const float* x, float* y, int n) { y[i] = x[i] + n; }"""

SIGNATURE = "void run(torch::Tensor x, torch::Tensor y, int n)"
INLINE_CPU = f"""{SIGNATURE} {{
  for (int i = 0; i < n; ++i) y.data_ptr<float>()[i] = x.data_ptr<float>()[i] + n;
}}"""
INLINE_GPU = f"""#include <c10/cuda/CUDAStream.h>
#include <cuda.h>
#include <dlfcn.h>
{PLAIN}
{SIGNATURE} {{
  add<<<1, n, 0, c10::cuda::getCurrentCUDAStream()>>>(x.data_ptr<float>(), y.data_ptr<float>(), n);
}}
void bare(torch::Tensor x, torch::Tensor y, int n, int launches) {{
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  auto launch = (decltype(&cuLaunchKernel))dlsym(driver, "cuLaunchKernel");
  cudaFunction_t function;
  cudaGetFuncBySymbol(&function, (const void*)add);
  void *from = x.data_ptr(), *to = y.data_ptr(), *arguments[] = {{&from, &to, &n}};
  while (launches--) TORCH_CHECK(!launch(function, 1, 1, 1, n, 1, 1, 0, 0, arguments, 0));
}}"""


def table_for(device: str) -> str:
    return f"Launches, {'GPU' if device == 'cuda' else 'CPU'}"


def operands(device: str) -> dict[str, Any]:
    x, y = torch.rand(2, SIZE, device=device)
    y.sum().item()
    return {"x": x, "y": y, "n": SIZE}


def our_first_call(device: str) -> float:
    x, y, n = operands(device).values()
    start = time.perf_counter()
    ds_jit.Program(PORTABLE).kernel("add")[n](x, y, n)
    synchronize()
    return time.perf_counter() - start


def compare_first_calls(device: str, scratch: str) -> Any:
    """Each from an empty cache, with torch imported and CUDA started. Returns the peer's module."""
    command = [sys.executable, __file__, device, "--child"]
    ours = statistics.median(
        float(subprocess.check_output(command, env=os.environ | {"DS_JIT_CACHE_DIR": folder}))
        for folder in (f"{scratch}/{run}" for run in range(3))
    )
    x, y, n = operands(device).values()
    sources: dict[str, Any] = {"cpp_sources": INLINE_CPU, "functions": ["run"]}
    if device == "cuda":
        declarations = f"{SIGNATURE}; void bare(torch::Tensor, torch::Tensor, int, int);"
        sources = {"cpp_sources": declarations, "cuda_sources": INLINE_GPU}
        sources["functions"] = ["run", "bare"]
    start = time.perf_counter()
    inline: Any = load_inline("add", build_directory=scratch, **sources)  # type: ignore[no-untyped-call]
    inline.run(x, y, n)
    synchronize()
    theirs = time.perf_counter() - start
    record(table_for(device), "The first call", {OURS: ours, "`load_inline`": theirs})
    return inline


def gpu_peers(names: dict[str, Any]) -> dict[str, str]:
    import cupy
    import triton
    import triton.language as tl

    @triton.jit
    def in_triton(x, y, n):  # type: ignore[no-untyped-def]
        i = tl.arange(0, 256)
        tl.store(y + i, tl.load(x + i, i < n) + n, i < n)

    globals()["tl"] = tl  # Where Triton looks for it.
    names |= {
        "plain": ds_jit.Program(PLAIN).kernel("add"),
        "in_triton": in_triton,
        "raw": cupy.RawKernel(PLAIN, "add"),
        "cupy_x": cupy.zeros(SIZE, "f4"),
        "cupy_y": cupy.zeros(SIZE, "f4"),
        "compiled": torch.cuda._compile_kernel(PLAIN, "add"),
    }
    return {
        "`__global__`": "plain[1, n](x, y, n)",
        "CuPy, on its own arrays": "raw((1,), (n,), (cupy_x, cupy_y, n))",
        "Triton": "in_triton[1,](x, y, n)",
        "`_compile_kernel`": "compiled((1, 1, 1), (n, 1, 1), [x, y, n])",
    }


def compare_launches(device: str, inline: Any) -> None:
    names = operands(device)
    names |= {"add": torch.add, "portable": ds_jit.Program(PORTABLE).kernel("add")}
    names |= {"inline": inline.run, "op": names["portable"].as_op("benchmark::add")}
    statements = {
        "Portable": "portable[n](x, y, n)",
        "Through `as_op`": "op(n, x, y, n)",
        "`torch.add(out=)`": "add(x, x, out=y)",
        "`load_inline`": "inline(x, y, n)",
        **(gpu_peers(names) if device == "cuda" else {}),
    }
    steps: dict[str, Step] = {
        name: partial(timeit.Timer(statement, globals=names).timeit, LAUNCHES)
        for name, statement in statements.items()
    }
    if device == "cuda":
        steps[BARE] = partial(inline.bare, names["x"], names["y"], SIZE, LAUNCHES)
    times = {who: each / LAUNCHES for who, each in median_times(steps, 41, wait=False).items()}
    notes = {BARE: shown(times.pop(BARE))} if BARE in times else {}
    ours = {
        way: times.pop(way)
        for way in ("Portable", "`__global__`", "Through `as_op`")
        if way in times
    }
    for way, seconds in ours.items():
        record(table_for(device), way, {OURS: seconds, **times}, notes=notes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(our_first_call(options.device))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            compare_launches(options.device, compare_first_calls(options.device, scratch))
