"""`optimizer.step()` to completion, beside DeepSpeed's own builds, torch and the memory's limit.

The contestants take turns on the same parameters; each figure is a median.
"""

import argparse
import inspect
import os
import re
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, cast

os.environ["DS_JIT_DISABLE"] = "1"

import torch
import torch.distributed as dist

import ds_jit
from ds_jit.deepspeed.adapters import fused_steps
from peers import deepspeed_op
from results import OURS, record, shown
from timing import Step, median_times, repeat

F32, BF16 = torch.float32, torch.bfloat16
STOCHASTIC, THEIR_CLASS = "With stochastic rounding", "DeepSpeed on ds_jit"

Case = tuple[str, str, list[Any], torch.dtype]  # The class, the model, its shapes and dtype.

IN_A_ROW = 20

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


def with_hook(kind: Any) -> Any:
    """A copy of the class, as the hook would leave it."""
    copy = type(kind.__name__, (kind,), {"step": inspect.unwrap(kind.step)})
    fused_steps.shorten(cast(ModuleType, SimpleNamespace(**{kind.__name__: copy})))
    return copy


def under_deepspeed(name: str, device: str, params: list[torch.Tensor]) -> dict[str, Step]:
    """Its optimizer class, with its own op and with ours."""
    import deepspeed.ops

    op, path, attribute = DEEPSPEED[name, device]
    theirs, ours = deepspeed_op(op), ds_jit.load(op)
    folder, class_name = path.split(".")
    kind = getattr(__import__(f"{deepspeed.ops.__name__}.{folder}", fromlist=[""]), class_name)
    options = {"fp32_optimizer_states": False} if device == "cpu" else {}
    optimizer = kind(params, lr=1e-5, weight_decay=0.01, **options)
    hooked = optimizer if device == "cpu" else with_hook(kind)(params, lr=1e-5, weight_decay=0.01)
    if device == "cpu":
        settings = {"AdamW": (0, 0, 0, 0, 0, True), "Lion": (0, 0, 0, 0), "Adagrad": (0, 0, 0)}
        getattr(ours, op.replace("cpu_", "create_"))(optimizer.opt_id, *settings[name])

    def step_with(module: Any, stepped: Any) -> None:
        setattr(stepped, attribute, getattr(module, attribute, module))
        stepped.step()

    steps: dict[str, Step] = {THEIR_CLASS: partial(step_with, ours, hooked)}
    if name != "Lamb" or params[0].dtype != BF16:
        steps["DeepSpeed"] = partial(step_with, theirs, optimizer)
    return steps


def title_of(case: Case) -> str:
    name, model, _, dtype = case
    return f"{name}, {model}, {str(dtype).removeprefix('torch.')}"


def compare(case: Case, device: str) -> None:
    name, _, shapes, dtype = case
    params = [torch.empty(shape, dtype=dtype, device=device).uniform_(-1, 1) for shape in shapes]
    for parameter in params:
        parameter.grad = torch.empty_like(parameter).uniform_(0.1, 1)
    settings = {"lr": 1e-5, "weight_decay": 0.01}
    ours = partial(getattr(ds_jit.optim, name), params, **settings)
    steps: dict[str, Step] = {OURS: ours().step}
    if dtype == BF16:
        steps[STOCHASTIC] = ours(stochastic_rounding=True).step
    if (name, device) in DEEPSPEED:
        steps |= under_deepspeed(name, device, params)
    if name == "AdamW" or (name, device) == ("Adagrad", "cpu"):
        steps["torch fused"] = getattr(torch.optim, name)(params, fused=True, **settings).step

    times = median_times(steps, 31 if device == "cuda" else 15)
    notes = {STOCHASTIC: shown(times.pop(STOCHASTIC))} if STOCHASTIC in times else {}
    if device == "cuda":  # As in training, where the host prepares a step while the GPU is busy.
        in_a_row = median_times({OURS: partial(repeat, IN_A_ROW, steps[OURS])}, 3)
        notes["In a row"] = shown(in_a_row[OURS] / IN_A_ROW)
    where, title = "GPU" if device == "cuda" else "CPU", title_of(case)
    if (seconds := times.pop(THEIR_CLASS, None)) and "DeepSpeed" in times:
        figures = {OURS: seconds, "DeepSpeed": times["DeepSpeed"]}
        record(f"DeepSpeed's classes, {where}", title, figures)
    moved = PASSES[name] * sum(parameter.nbytes for parameter in params)
    record(f"Optimizers, {where}", title, times, moved={device: moved}, notes=notes)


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
    steps: dict[str, Step] = {OURS: kind(shards).step, "plain": kind(plain).step}
    if name == "AdamW":
        steps["torch fused"] = torch.optim.AdamW(shards, 1e-5, fused=True).step
    times = median_times(steps, 31)
    notes = {"Plain tensors": shown(times.pop("plain"))}
    record("FSDP2's shards", f"{name}, {model}", times, notes=notes)


def main_on_shards(device: str) -> None:
    """One rank, so that the figures hold the step's own cost and no network's."""
    models: dict[str, list[Any]] = {"448 small tensors": [(16, 4096)] * 448}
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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--log2-elements", type=int, default=26, help="on the CPU")
    parser.add_argument("--fsdp2", action="store_true", help="compare shards with plain tensors")
    parser.add_argument("--only", default="", help="a regular expression for the cases' titles")
    options = parser.parse_args()
    if options.fsdp2:
        main_on_shards(options.device)
        raise SystemExit
    every_case = cases_on(options.device, options.log2_elements)
    chosen = [case for case in every_case if re.search(options.only, title_of(case))]
    if not chosen:
        parser.error("--only matches no case")
    for each in chosen:
        compare(each, options.device)
