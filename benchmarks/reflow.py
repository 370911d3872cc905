"""Reflow's kernels on one large range, beside DeepSpeed's own build.

The contestants take turns; each figure is a median. Both use every core that the process may use.
"""

import argparse
import os
from functools import partial
from types import ModuleType

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--avx2", action="store_true", help="hold both contestants to AVX2")
parser.add_argument("--log2-elements", type=int, default=26)
parser.add_argument("--threads", type=int, default=-1, help="Reflow's num_threads")
options = parser.parse_args()
if options.avx2:
    os.environ.update(ATEN_CPU_CAPABILITY="avx2", _DS_JIT_CPU="x86-64-v3")
os.environ["DS_JIT_DISABLE"] = "1"

import torch  # noqa: E402

import ds_jit  # noqa: E402
from peers import deepspeed_op  # noqa: E402
from timing import Step, median_times  # noqa: E402

SIZE = 2**options.log2_elements
SETTINGS = {"adam": (1e-3, 0.9, 0.999, 1e-8, 0.01, True), "lion": (1e-4, 0.9, 0.99, 0.01)}
SCALE = 2.0


def steps_of(op: ModuleType, rule: str, half: torch.dtype) -> dict[str, Step]:
    """Each contestant has its own tensors, since DeepSpeed asks for huge pages for its own."""
    g, output, total = (torch.empty(SIZE, dtype=half).uniform_(0.1, 1) for _ in range(3))
    p, *moments = (torch.empty(SIZE).uniform_(0.1, 1) for _ in range(3 if rule == "adam" else 2))
    getattr(op, f"reflow_create_{rule}")(0, num_threads=options.threads)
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


def compare(rule: str, half: torch.dtype, peer: ModuleType) -> None:
    ours = steps_of(ds_jit.load(f"reflow_cpu_{rule}"), rule, half)
    theirs = steps_of(peer, rule, half)
    for name, step in ours.items():
        times = median_times({"ds_jit": step, "DeepSpeed": theirs[name]}, rounds=21)
        print(
            f"{name}, {half}:".replace("torch.", "").ljust(24),
            ", ".join(f"{who} {seconds * 1e3:.2f} ms" for who, seconds in times.items()),
            f"| {times['DeepSpeed'] / times['ds_jit']:.2f}x",
            flush=True,
        )


def main() -> None:
    if options.threads > 0:
        torch.set_num_threads(options.threads)  # Accumulation follows torch's count.
    print(f"Reflow on 2^{options.log2_elements} elements,", torch.backends.cpu.get_cpu_capability())
    for rule in SETTINGS:
        peer = deepspeed_op(f"reflow_cpu_{rule}", options.avx2)
        for half in (torch.bfloat16, torch.float16):
            compare(rule, half, peer)


main()
