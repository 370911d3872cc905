"""Trains with ZenFlow, whose optimizer steps overlap training in a second process."""

import json
import sys

import gloo_exit  # noqa: F401

sys.modules["mpi4py"] = None  # With it DeepSpeed would use its one fixed port.

import ds_jit  # noqa: E402, F401, I001
import deepspeed  # noqa: E402
import torch  # noqa: E402

if __name__ == "__main__":
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.Tanh(), torch.nn.Linear(64, 32))
    zenflow = {"select_strategy": "step", "select_interval": 1000, "update_interval": 2}
    config = {
        "train_batch_size": 64,
        "optimizer": {"type": "Adam", "params": {"lr": 0.01}},
        "bf16": {"enabled": True},
        "zero_allow_untested_optimizer": True,
        "zero_optimization": {
            "stage": 2,
            "reduce_bucket_size": 10**5,
            "offload_optimizer": {"device": "cpu"},
            "zenflow": zenflow | {"overlap_step": True, "topk_ratio": 0.1},
        },
    }
    engine = deepspeed.initialize(model=model, model_parameters=model.parameters(), config=config)[
        0
    ]
    batch, losses = torch.randn(64, 32).to(engine.device, torch.bfloat16), []
    before = model[0].weight.clone()
    for _ in range(16):
        loss = (engine(batch) - batch).float().square().mean()
        engine.backward(loss)
        engine.step()
        losses.append(loss.item())
    moved = (model[0].weight != before).float().mean().item()
    print(json.dumps({"losses": losses, "moved": moved}))
    torch.distributed.destroy_process_group()
