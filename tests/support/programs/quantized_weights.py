"""Trains in fp16 under ZeRO-3 on two ranks, with and without ZeRO++'s quantized weights."""

import json
import os

import gloo_exit  # noqa: F401

import ds_jit  # isort: skip

import deepspeed
import torch

STEPS = 30


def train(quantized):
    torch.manual_seed(0)
    zero = {
        "stage": 3,
        "zero_quantized_weights": quantized,
        "stage3_param_persistence_threshold": 0,
    }
    config = {
        "train_micro_batch_size_per_gpu": 64,
        "fp16": {"enabled": True, "initial_scale_power": 8},
        "optimizer": {"type": "AdamW", "params": {"lr": 3e-4}},
        "zero_optimization": zero | {"reduce_bucket_size": 10**6},
    }
    with deepspeed.zero.Init(config_dict_or_path=config):
        layers = [torch.nn.Linear(512, 512, bias=False) for _ in range(4)]
        ends = torch.nn.Embedding(128, 512), torch.nn.Linear(512, 128, bias=False)
        model = torch.nn.Sequential(ends[0], *layers, ends[1])
    parameters = model.parameters()
    engine, *_ = deepspeed.initialize(model=model, model_parameters=parameters, config=config)
    losses = []
    for step in range(STEPS):
        dice = torch.Generator().manual_seed(2 * step + torch.distributed.get_rank())
        tokens = torch.randint(128, (64,), generator=dice).to(engine.device)
        loss = torch.nn.functional.cross_entropy(engine(tokens).float(), (tokens * 7 + 3) % 128)
        engine.backward(loss)
        engine.step()
        losses.append(loss.item())
    return losses


def gather_flat(
    output_tensor, input_tensor, gather=torch.distributed.all_gather_into_tensor, **rest
):
    return gather(output_tensor, input_tensor.view(-1), **rest)


# NCCL does not let two ranks share a GPU. Unlike NCCL, gloo compares the shapes in a gather, and
# DeepSpeed gathers a column of scales into a flat buffer.
os.environ["LOCAL_RANK"] = "0"
torch.distributed.all_gather_into_tensor = gather_flat
deepspeed.init_distributed("gloo")
result = {"expected": train(quantized=False), "losses": train(quantized=True)}
if torch.distributed.get_rank() == 0:
    print(json.dumps(result | {"kernels": [each["name"] for each in ds_jit.stats()["kernels"]]}))
torch.distributed.destroy_process_group()
