"""Trains under ZeRO-3 in memory and on NVMe, resumes the second, and prints the losses."""

import json
import sys
from pathlib import Path

sys.modules["mpi4py"] = None  # With it DeepSpeed would use its one fixed port.

import ds_jit  # noqa: E402, F401  # isort: skip

import deepspeed  # noqa: E402
import torch  # noqa: E402

folder, use_gds = Path(sys.argv[1]), "--gds" in sys.argv
STEPS = 6


def start(swap, seed=0):
    torch.manual_seed(seed)
    deepspeed.zero.Init.param_id = 0  # It names the files, and a new process would start there.
    layers = [torch.nn.Linear(640, 640) for _ in range(3)]
    model = torch.nn.Sequential(torch.nn.Embedding(97, 640), *layers, torch.nn.Linear(640, 97))
    # DeepSpeed restores only the sub-groups that it swaps, which are those of 1 MiB or more.
    zero = {"stage": 3, "sub_group_size": 800_000, "stage3_param_persistence_threshold": 0}
    zero |= {"reduce_bucket_size": 10**6, "stage3_prefetch_bucket_size": 0}
    if swap:
        place = {"device": "nvme", "nvme_path": str(folder / swap)}
        zero["offload_optimizer"] = place
        zero["offload_param"] = place | {"buffer_size": 500_000, "buffer_count": 8, "max_in_cpu": 0}
    config = {
        "train_batch_size": 8,
        # Nor does it restore the count of steps, which only bias correction would use.
        "optimizer": {"type": "AdamW", "params": {"lr": 1e-4, "bias_correction": False}},
        "zero_optimization": zero,
        "aio": {"block_size": 1 << 18, "intra_op_parallelism": 2, "use_gds": use_gds},
    }
    return deepspeed.initialize(model=model, model_parameters=model.parameters(), config=config)[0]


def train(engine, steps):
    losses = []
    for step in steps:
        tokens = torch.randint(97, (64,), generator=torch.Generator().manual_seed(step))
        tokens = tokens.to(engine.device)
        loss = torch.nn.functional.cross_entropy(engine(tokens), (tokens * 7 + 3) % 97)
        engine.backward(loss)
        engine.step()
        losses.append(loss.item())
    return losses


expected = train(start(None), range(STEPS))
engine = start("first")
losses = train(engine, range(STEPS // 2))
engine.save_checkpoint(folder / "checkpoint")
swapped = sorted({"optimizer" in path.parts for path in (folder / "first").rglob("*.swp")})
losses += train(engine, range(STEPS // 2, STEPS))
engine = start("second", seed=1)
train(engine, [STEPS])  # DeepSpeed restores only the moments that a step has already made.
engine.load_checkpoint(folder / "checkpoint")
resumed = train(engine, range(STEPS // 2, STEPS))
result = {"expected": expected, "losses": losses, "resumed": resumed, "swapped": swapped}
print(json.dumps({**result, "device": engine.device.type}))
torch.distributed.destroy_process_group()
