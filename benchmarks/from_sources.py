"""Ops that ds_jit compiles from DeepSpeed's sources, beside nvcc's build of them. It needs a GPU.

First use is timed in a new process, from after the imports to the end of one call of each step.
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

import torch

import ds_jit
from ds_jit._check.formulas.from_sources import bert_shapes, random_fp6
from first_use import measure_program
from peers import deepspeed_op
from timing import Step, median_times, repeat

RUNS = 3
CALLS = 20


def normal(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.half)


def llama_steps(op: Any, tokens: int) -> dict[str, Step]:
    """The parts of a layer that has Llama 7B's width."""
    width = 4096
    (x, residual, y), gain, weight = normal(3, tokens, width), normal(width), normal(width, width)
    steps: dict[str, Step] = {
        "rms_pre_norm": partial(op.rms_pre_norm, y, normal(tokens, width), x, residual, gain, 1e-5),
        "gated_activation": partial(op.gated_activation, y, normal(tokens, 2 * width), None, 5),
        "blas_linear": partial(op.blas_linear, y, x, weight),
    }
    if torch.cuda.get_device_capability()[0] == 8:  # Elsewhere nvcc's FP6 kernel asserts.
        packed = [each.cuda() for each in op.preprocess_weight(random_fp6(width, width))]
        fp6 = (y, x, *packed, gain, y.float(), width, tokens, width, 1)
        steps["cuda_wf6af16_linear"] = partial(op.cuda_wf6af16_linear, *fp6)
    return steps


def bert_steps(op: Any, batch: int) -> dict[str, Step]:
    """A layer of BERT large, on sequences of 128 tokens."""
    width, heads, inner, tokens = 1024, 16, 4096, 128
    (x, grad_y), mask = normal(2, batch, tokens, width), normal(batch, 1, 1, tokens)
    parameters = [normal(*shape) / 32 for shape in bert_shapes(width, inner)]
    sizes, off = (batch, width, heads, inner), [False] * 5
    op.create_transformer_layer_fp16(batch, *sizes, 0.1, 0.1, 1e-12, 1, True, *off)

    def forward_and_backward() -> None:
        saved = op.forward_fp16(batch, x, mask, *parameters, True, True, False, False, False)
        op.backward_fp16(batch, grad_y, *saved, x, mask, *parameters)

    return {"forward and backward": forward_and_backward}


# Each op's steps, and numbers of rows at which the host and then the GPU take most of the time.
WORK: dict[str, tuple[Callable[[Any, int], dict[str, Step]], tuple[int, int]]] = {
    "inference_core_ops": (llama_steps, (1, 2048)),
    "transformer": (bert_steps, (1, 64)),
}
LOADERS: dict[str, Callable[[str], Any]] = {"ds_jit": ds_jit.load, "DeepSpeed": deepspeed_op}


def first_use(name: str, builder: str) -> None:
    import deepspeed  # noqa: F401

    normal(1).sum().item()
    print("ready", flush=True)
    input()
    start = time.perf_counter()
    op, (steps_of, (rows, _)) = LOADERS[builder](name), WORK[name]
    loading = time.perf_counter() - start
    steps = steps_of(op, rows)  # Making the inputs is not timed.
    start = time.perf_counter()
    for step in steps.values():
        step()
    torch.cuda.synchronize()
    print(json.dumps(loading + time.perf_counter() - start), flush=True)
    os._exit(0)


def compare_first_use(name: str, scratch: str) -> None:
    def seconds(builder: str, cache: int = 0) -> float:
        command = [sys.executable, __file__, name, "--child", builder]
        return measure_program(command, {"DS_JIT_CACHE_DIR": f"{scratch}/{name}{cache}"}, 0)[0]

    cold = statistics.median(seconds("ds_jit", run) for run in range(RUNS))
    peer_cold = seconds("DeepSpeed")
    warm, peer_warm = (statistics.median(seconds(each) for _ in range(RUNS)) for each in LOADERS)
    print(
        f"{name}, empty cache: {cold:.1f} s; DeepSpeed {peer_cold:.1f} s; {peer_cold / cold:.1f}x\n"
        f"{name}, from the cache: {warm * 1e3:.0f} ms; DeepSpeed {peer_warm * 1e3:.0f} ms",
        flush=True,
    )


def compare_speed(name: str) -> None:
    ops = {builder: load(name) for builder, load in LOADERS.items()}
    assert ops["ds_jit"] is not ops["DeepSpeed"], "DeepSpeed's build needs nvcc, g++ and ninja"
    steps_of, sizes = WORK[name]
    for rows in sizes:
        steps = {builder: steps_of(op, rows) for builder, op in ops.items()}
        for label in steps["ds_jit"]:
            times = median_times(
                {key: partial(repeat, CALLS, each[label]) for key, each in steps.items()}
            )
            cells = (f"{key} {each / CALLS * 1e6:.1f} µs" for key, each in times.items())
            print(f"{label}, batch {rows}:", *cells, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", default=list(WORK), help=" or ".join(WORK))
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        first_use(options.ops[0], options.child)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(DS_JIT_DISABLE="1", TORCH_EXTENSIONS_DIR=folder)
        for op_name in options.ops:
            compare_first_use(op_name, folder)
            compare_speed(op_name)
