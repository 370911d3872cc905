"""Ops that ds_jit compiles from DeepSpeed's sources, beside nvcc's build. It needs a GPU."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import ds_jit
from ds_jit._check.formulas.from_sources import bert_shapes, random_fp6
from peers import built_elsewhere
from results import OURS, record
from timing import Step, median_times, repeat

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

    return {"a layer of BERT, forward and backward": forward_and_backward}


# Each op's steps, and numbers of rows at which the host and then the GPU take most of the time.
WORK: dict[str, tuple[Callable[[Any, int], dict[str, Step]], tuple[int, int]]] = {
    "inference_core_ops": (llama_steps, (1, 2048)),
    "transformer": (bert_steps, (1, 64)),
}


def compare_speed(name: str) -> None:
    ops = {OURS: ds_jit.load(name), "DeepSpeed": built_elsewhere(name)}
    steps_of, sizes = WORK[name]
    for rows in sizes:
        steps = {builder: steps_of(op, rows) for builder, op in ops.items()}
        for label in steps[OURS]:
            times = median_times(
                {key: partial(repeat, CALLS, each[label]) for key, each in steps.items()}
            )
            each_call = {who: seconds / CALLS for who, seconds in times.items()}
            record("Ops from DeepSpeed's sources", f"{label}, batch {rows:,}", each_call)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=WORK, default=WORK)
    for op_name in parser.parse_args().only:
        compare_speed(op_name)
