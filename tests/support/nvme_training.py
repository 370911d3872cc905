"""A small model under ZeRO-3, whose last sub-group is too small for DeepSpeed to swap."""

import os

import ds_jit  # noqa: F401  # isort: skip

import deepspeed
import torch

STEPS = 6


def start(
    swap,
    seed=0,
    offloaded=("optimizer", "param"),
    use_gds=False,
    freezes=False,
    pipelined=False,
    zero=None,
    **config,
):
    """`swap` is the folder for the swap files. With None, nothing is offloaded."""
    torch.manual_seed(seed)
    layers = [torch.nn.Linear(768, 768) for _ in range(3)]
    model = torch.nn.Sequential(torch.nn.Embedding(97, 768), *layers, torch.nn.Linear(768, 97))
    layers[1].requires_grad_(not freezes)
    zero = {
        "stage": 3,
        "sub_group_size": 580_000 // int(os.environ.get("WORLD_SIZE", "1")),
        "stage3_param_persistence_threshold": 100,
        "reduce_bucket_size": 10**6,
        "stage3_prefetch_bucket_size": 0,
        **(zero or {}),
    }
    nvme = {"device": "nvme", "nvme_path": str(swap)}
    if swap:
        pipeline = {"pipeline_read": pipelined, "pipeline_write": pipelined, "buffer_count": 12}
        zero["offload_optimizer"] = (
            nvme | pipeline if "optimizer" in offloaded else {"device": "cpu"}
        )
    if swap and "param" in offloaded:
        zero["offload_param"] = nvme | {"buffer_size": 600_000, "buffer_count": 8, "max_in_cpu": 0}
    config = {
        "train_batch_size": 8,
        "optimizer": {"type": "AdamW", "params": {"lr": 3e-4}},
        "zero_optimization": zero,
        "aio": {"block_size": 1 << 18, "intra_op_parallelism": 2, "use_gds": use_gds},
        **config,
    }
    parameters = [each for each in model.parameters() if each.requires_grad]
    return deepspeed.initialize(model=model, model_parameters=parameters, config=config)[0]


def train(engine, steps):
    losses = []
    for step in steps:
        generator = torch.Generator().manual_seed(step + 100 * engine.global_rank)
        tokens = torch.randint(97, (64,), generator=generator).to(engine.device)
        loss = torch.nn.functional.cross_entropy(engine(tokens).float(), (tokens * 7 + 3) % 97)
        engine.backward(loss)
        engine.step()
        losses.append(loss.item())
    return losses
