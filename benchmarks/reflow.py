"""Reflow's kernels on one large range, beside DeepSpeed's own build.

The contestants take turns; each figure is a median. Both use every core that the process may use.
"""

import argparse
import os
from functools import partial
from types import ModuleType

os.environ["DS_JIT_DISABLE"] = "1"

import torch

import ds_jit
from peers import deepspeed_op
from results import OURS, record
from timing import Step, median_times

SETTINGS = {"adam": (1e-3, 0.9, 0.999, 1e-8, 0.01, True), "lion": (1e-4, 0.9, 0.99, 0.01)}
SCALE = 2.0


def steps_of(op: ModuleType, rule: str, half: torch.dtype, size: int) -> dict[str, Step]:
    """Each contestant has its own tensors, since DeepSpeed asks for huge pages for its own."""
    g, output, total = (torch.empty(size, dtype=half).uniform_(0.1, 1) for _ in range(3))
    p, *moments = (torch.empty(size).uniform_(0.1, 1) for _ in range(3 if rule == "adam" else 2))
    getattr(op, f"reflow_create_{rule}")(0)
    arguments = (0, 9, *SETTINGS[rule], p, g, *moments)
    preview = getattr(op, f"reflow_{rule}_update_params_halfgrad")
    commit = getattr(op, f"reflow_{rule}_update_state_halfgrad")
    steps: dict[str, Step] = {
        f"{rule} preview": partial(preview, *arguments, output, SCALE),
        f"{rule} commit": partial(commit, *arguments, SCALE),
    }
    if rule == "adam":
        steps["accumulate"] = partial(op.reflow_bf16_accumulate, total, g)
    return steps


def compare(rule: str, half: torch.dtype, log2_elements: int) -> None:
    ours, theirs = (
        steps_of(load(f"reflow_cpu_{rule}"), rule, half, 2**log2_elements)
        for load in (ds_jit.load, deepspeed_op)
    )
    rounds = 21 if log2_elements > 20 else 2001
    for name, step in ours.items():
        times = median_times({OURS: step, "DeepSpeed": theirs[name]}, rounds)
        record("Reflow", f"{name.capitalize()}, {half}, 2^{log2_elements}", times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log2-elements", type=int, default=26)
    options = parser.parse_args()
    for each_rule in SETTINGS:
        for dtype in (torch.bfloat16, torch.float16):
            compare(each_rule, dtype, options.log2_elements)
