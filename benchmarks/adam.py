"""One AdamW step on one large tensor, beside DeepSpeed's own build, torch, and the memory's limit.

The contestants take turns on the same tensors; each figure is a median.
"""

import argparse
import os
from types import ModuleType

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("device", choices=["cpu", "cuda"])
parser.add_argument("--avx2", action="store_true", help="hold every contestant to AVX2")
parser.add_argument("--log2-elements", type=int, default=28)
options = parser.parse_args()
if options.avx2:
    os.environ.update(ATEN_CPU_CAPABILITY="avx2", _DS_JIT_CPU="x86-64-v3")
os.environ["DS_JIT_DISABLE"] = "1"

import torch  # noqa: E402

import ds_jit  # noqa: E402
from peers import deepspeed_op  # noqa: E402
from timing import Step, median_times  # noqa: E402

ON_GPU = options.device == "cuda"
OP = "fused_adam" if ON_GPU else "cpu_adam"
HYPER = (1e-3, 0.9, 0.999, 1e-8)
DECAY = 0.01


def op_step(
    op: ModuleType, g: torch.Tensor, p: torch.Tensor, m: torch.Tensor, v: torch.Tensor
) -> Step:
    if ON_GPU:
        flag = torch.zeros(1, dtype=torch.int32, device="cuda")
        return lambda: op.multi_tensor_adam(
            65536, flag, [[g], [p], [m], [v]], *HYPER, 9, 1, 1, DECAY
        )
    op.create_adam(0, *HYPER, DECAY, True, False)
    return lambda: op.adam_update(0, 9, *HYPER, DECAY, True, p, g, m, v)


def compare(weight: torch.dtype, moment: torch.dtype, peer: ModuleType) -> None:
    size = 2**options.log2_elements
    g, p, m, v = (
        torch.empty(size, dtype=dtype, device=options.device).uniform_(0.1, 1)
        for dtype in (weight, weight, moment, moment)
    )
    steps = {"ds_jit": op_step(ds_jit.load(OP), g, p, m, v), "DeepSpeed": op_step(peer, g, p, m, v)}
    if weight == moment:  # torch has no mixed pairs.
        p.grad = g
        optimizer = torch.optim.AdamW([p], weight_decay=DECAY, fused=True)
        step_count = torch.tensor(9.0, device=options.device)
        optimizer.state[p] = {"step": step_count, "exp_avg": m, "exp_avg_sq": v}
        steps["torch"] = optimizer.step

    a, b = torch.rand(2, size, device=options.device)
    limit, limit_bytes = ("copy", 2 * a.nbytes) if ON_GPU else ("add_", 3 * a.nbytes)
    times = median_times({**steps, limit: lambda: a.copy_(b) if ON_GPU else a.add_(b)})

    bandwidth = (g.nbytes + 2 * (p.nbytes + m.nbytes + v.nbytes)) / times["ds_jit"]
    ceiling = limit_bytes / times.pop(limit)
    best_peer = min(seconds for name, seconds in times.items() if name != "ds_jit")
    print(
        f"{weight}/{moment}:".replace("torch.", "").ljust(19),
        ", ".join(f"{name} {seconds * 1e3:.2f} ms" for name, seconds in times.items()),
        f"| {best_peer / times['ds_jit']:.2f}x the faster peer",
        f"| {bandwidth / ceiling:.0%} of {limit}'s {ceiling / 1e9:.0f} GB/s",
        flush=True,
    )


def main() -> None:
    peer = deepspeed_op(OP, options.avx2)
    cpu = f"{torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}"
    print(
        f"{OP} on 2^{options.log2_elements} elements,",
        torch.cuda.get_device_name() if ON_GPU else cpu,
    )
    for weight in (torch.float32, torch.float16, torch.bfloat16):
        for moment in dict.fromkeys([weight] if ON_GPU else [weight, torch.float32]):
            compare(weight, moment, peer)


main()
