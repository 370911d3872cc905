"""`optimizer.step()` to completion, beside DeepSpeed's own builds, torch and the memory's limit.

The contestants take turns on the same parameters; each figure is a median. The limit is the best
bandwidth that a copy, or on the CPU `add_`, reached at any time in the run.
"""

import argparse
import json
import os
import re
import statistics
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

os.environ["DS_JIT_DISABLE"] = "1"

import torch
import torch.distributed as dist

import ds_jit
import packages
from peers import deepspeed_op
from timing import Step, all_times, median_times, repeat

F32, BF16 = torch.float32, torch.bfloat16
OURS, STOCHASTIC = "ds_jit.optim", "ds_jit.optim, stochastic"

Case = tuple[str, str, list[Any], torch.dtype]  # The class, the model, its shapes and dtype.

IN_A_ROW = 20
PEERS = ["deepspeed", "torch", "torchao"]

# How many times a step must read or write a tensor of the parameters' size.
PASSES = {"AdamW": 7, "Lion": 5, "Adagrad": 5, "Lamb": 10}

# DeepSpeed's op, its class, and the attribute in which that keeps the op or its function.
DEEPSPEED = {
    ("AdamW", "cuda"): ("fused_adam", "adam.FusedAdam", "multi_tensor_adam"),
    ("Lion", "cuda"): ("fused_lion", "lion.FusedLion", "multi_tensor_lion"),
    ("Lamb", "cuda"): ("fused_lamb", "lamb.FusedLamb", "fused_lamb_cuda"),
    ("AdamW", "cpu"): ("cpu_adam", "adam.DeepSpeedCPUAdam", "ds_opt_adam"),
    ("Lion", "cpu"): ("cpu_lion", "lion.DeepSpeedCPULion", "ds_opt_lion"),
    ("Adagrad", "cpu"): ("cpu_adagrad", "adagrad.DeepSpeedCPUAdagrad", "ds_opt_adagrad"),
}


def gpt2_large() -> list[tuple[int, ...]]:
    width = 1280
    matrices = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
    block = [*matrices, *((columns,) for _, columns in matrices), *[(width,)] * 4]
    return [(50257, width), (1024, width), *block * 36, (width,), (width,)]


def under_deepspeed(name: str, device: str, params: list[torch.Tensor]) -> dict[str, Step]:
    """Its optimizer class, with its own op and with ours."""
    import deepspeed.ops

    op, path, attribute = DEEPSPEED[name, device]
    theirs, ours = deepspeed_op(op), ds_jit.load(op)
    folder, class_name = path.split(".")
    kind = getattr(__import__(f"{deepspeed.ops.__name__}.{folder}", fromlist=[""]), class_name)
    options = {"fp32_optimizer_states": False} if device == "cpu" else {}
    optimizer = kind(params, lr=1e-5, weight_decay=0.01, **options)
    if device == "cpu":
        settings = {"AdamW": (0, 0, 0, 0, 0, True), "Lion": (0, 0, 0, 0), "Adagrad": (0, 0, 0)}
        getattr(ours, op.replace("cpu_", "create_"))(optimizer.opt_id, *settings[name])

    def step_with(module: Any) -> None:
        setattr(optimizer, attribute, getattr(module, attribute, module))
        optimizer.step()

    steps: dict[str, Step] = {"DeepSpeed on ds_jit": partial(step_with, ours)}
    if name != "Lamb" or params[0].dtype != BF16:
        steps["DeepSpeed"] = partial(step_with, theirs)
    return steps


def torchao_step(params: list[torch.Tensor], settings: dict[str, float]) -> Step:
    """It rounds only the weights stochastically, and compiles a kernel for each shape."""
    sys.path.append(str(packages.installed(packages.TORCHAO)))
    from torchao.optim import _AdamW

    step: Step = _AdamW(params, **settings, bf16_stochastic_round=True).step
    return step


def best_bandwidth(device: str, elements: int) -> float:
    a, b = torch.ones(2, 2**28 if device == "cuda" else elements, device=device)
    # Copies in a row hide the host's time.
    operation, passes, repeats = (a.copy_, 2, 20) if device == "cuda" else (a.add_, 3, 1)
    times = all_times({"limit": lambda: [operation(b) for _ in range(repeats)]}, 5)
    return float(passes * repeats * a.nbytes / min(times["limit"]))


def title_of(case: Case) -> str:
    name, model, _, dtype = case
    return f"{name}, {model}, {str(dtype).removeprefix('torch.')}"


def compare(case: Case, device: str, peers: list[str]) -> dict[str, Any]:
    name, _, shapes, dtype = case
    params = [torch.empty(shape, dtype=dtype, device=device).uniform_(-1, 1) for shape in shapes]
    for parameter in params:
        parameter.grad = torch.empty_like(parameter).uniform_(0.1, 1)
    settings = {"lr": 1e-5, "weight_decay": 0.01}
    ours = partial(getattr(ds_jit.optim, name), params, **settings)
    steps: dict[str, Step] = {OURS: ours().step}
    if dtype == BF16:
        steps[STOCHASTIC] = ours(stochastic_rounding=True).step
    if "deepspeed" in peers and (name, device) in DEEPSPEED:
        steps |= under_deepspeed(name, device, params)
    if "torch" in peers and (name == "AdamW" or (name, device) == ("Adagrad", "cpu")):
        steps["torch fused"] = getattr(torch.optim, name)(params, fused=True, **settings).step
    if "torchao" in peers and (name, dtype, device) == ("AdamW", BF16, "cuda"):
        steps["torchao, stochastic"] = torchao_step(params, settings)

    times = all_times(steps, 31 if device == "cuda" else 9)
    medians = {who: statistics.median(seconds) for who, seconds in times.items()}
    line = ", ".join(f"{who} {seconds * 1e3:.2f}" for who, seconds in medians.items()) + " ms"
    if dtype == BF16:
        ratio = min(times[STOCHASTIC]) / min(times[OURS])
        line += f" | best times, stochastic / nearest {ratio:.2f}"
    if device == "cuda":  # As in training, where the host prepares a step while the GPU is busy.
        in_a_row = {
            who: partial(repeat, IN_A_ROW, steps[who]) for who in (OURS, STOCHASTIC) if who in steps
        }
        for who, seconds in median_times(dict(in_a_row), 3).items():
            line += f" | {who}, steps in a row {seconds / IN_A_ROW * 1e3:.2f}"
    print(f"{title_of(case)}: {line}", flush=True)
    return {
        "title": title_of(case),
        "device": device,
        "seconds": medians,
        "bytes": PASSES[name] * sum(parameter.nbytes for parameter in params),
        "limit": best_bandwidth(device, params[0].numel()),
    }


def compare_shards(name: str, model: str, shapes: list[Any], device: str) -> None:
    """FSDP2's parameters beside plain tensors in the same memory."""
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    class Weights(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            tensors = (torch.empty(shape, device=device).uniform_(-1, 1) for shape in shapes)
            self.tensors = torch.nn.ParameterList(tensors)

        def forward(self, power: int) -> Any:  # FSDP2 needs an argument on a GPU.
            return sum(tensor.pow(power).sum() for tensor in self.tensors)

    module: Any = fully_shard(Weights(), mesh=init_device_mesh(device, (1,)))
    module(2).backward()
    shards = list(module.parameters())
    plain = [shard.detach().to_local() for shard in shards]
    for tensor, shard in zip(plain, shards, strict=True):
        tensor.grad = shard.grad.to_local()
    kind = partial(getattr(ds_jit.optim, name), lr=1e-5, weight_decay=0.01)
    steps: dict[str, Step] = {"shards": kind(shards).step, "plain": kind(plain).step}
    if name == "AdamW":
        steps["torch fused on shards"] = torch.optim.AdamW(shards, 1e-5, fused=True).step
    times = median_times(steps, 31)
    figures = ", ".join(f"{who} {seconds * 1e3:.2f}" for who, seconds in times.items())
    ratio = times["shards"] / times["plain"]
    print(f"FSDP2, {name}, {model}: {figures} ms | {ratio:.2f} times plain", flush=True)


def main_on_shards(device: str) -> None:
    """One rank, so that the figures hold the step's own cost and no network's."""
    models: dict[str, list[Any]] = {"448 small tensors": [(16, 4096)] * 448}
    models["448 tiny tensors"] = [(16, 16)] * 448
    if device == "cuda":
        models["GPT-2 774M"] = gpt2_large()
    with tempfile.TemporaryDirectory() as folder:
        backend, store = "nccl" if device == "cuda" else "gloo", Path(folder, "store").as_uri()
        dist.init_process_group(backend, store, rank=0, world_size=1)
        for model, shapes in models.items():
            for name in ("AdamW", "Lamb"):
                compare_shards(name, model, shapes, device)
        dist.destroy_process_group()


def cases_on(device: str, log2_elements: int) -> Iterator[Case]:
    model: tuple[str, list[Any]] = (f"2^{log2_elements}", [2**log2_elements])
    if device == "cuda":
        model = ("GPT-2 774M", gpt2_large())
    yield from ((name, *model, dtype) for name in PASSES for dtype in (F32, BF16))
    if device == "cuda":
        for name in ("AdamW", "Lion", "Lamb"):
            yield name, "448 small tensors", [(16, 4096)] * 448, F32


def main(device: str, cases: list[Case], peers: list[str]) -> list[Any]:
    if device == "cpu":
        print(f"{torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}")
    else:
        print(torch.cuda.get_device_name())
    results = [compare(case, device, peers) for case in cases]
    limit = max(result["limit"] for result in results)
    print(f"As shares of {limit / 1e9:.0f} GB/s:")
    for result in results:
        result["limit"], seconds = limit, result["seconds"]
        ours = [who for who in (OURS, STOCHASTIC) if who in seconds]
        shares = ", ".join(f"{who} {result['bytes'] / seconds[who] / limit:.1%}" for who in ours)
        print(f"{result['title']}: {shares}")
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--log2-elements", type=int, default=28, help="on the CPU")
    parser.add_argument("--json", type=Path, help="where to keep the figures, for plot.py")
    parser.add_argument("--fsdp2", action="store_true", help="compare shards with plain tensors")
    parser.add_argument("--only", default="", help="a regular expression for the cases' titles")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    options = parser.parse_args()
    if options.fsdp2:
        main_on_shards(options.device)
        raise SystemExit
    every_case = cases_on(options.device, options.log2_elements)
    chosen = [case for case in every_case if re.search(options.only, title_of(case))]
    if not chosen:
        parser.error("--only matches no case")
    figures = main(options.device, chosen, options.peers)
    if options.json:
        options.json.write_text(json.dumps(figures))
