"""Trains with each configuration that selects one of DeepSpeed's optimizer ops, and with torch.

Halfway, each run is saved and goes on in a new engine.
"""

import json
import sys
from pathlib import Path

import gloo_exit  # noqa: F401

sys.modules["mpi4py"] = None  # With it DeepSpeed would use its one fixed port.
sys.path.append(str(Path(__file__).parents[1]))

import ds_jit  # noqa: E402, I001
import deepspeed  # noqa: E402
import torch  # noqa: E402

from plain_optimizers import Lamb, Lion  # noqa: E402

STEPS, BATCH = 8, 32
SETTINGS = {
    "AdamW": {"lr": 0.01, "weight_decay": 0.1},
    "Adagrad": {"lr": 0.01, "weight_decay": 0.1},
    "Lion": {"lr": 0.001, "weight_decay": 0.1, "betas": (0.9, 0.99)},
    "Lamb": {"lr": 0.1, "weight_decay": 0.1},
}
CONFIGURATIONS = [
    ("AdamW", False, torch.optim.AdamW),
    ("Lion", False, Lion),
    ("Lamb", False, Lamb),
    ("AdamW", True, torch.optim.AdamW),
    ("Lion", True, Lion),
    ("Adagrad", True, torch.optim.Adagrad),
]


def new_model(seed):
    torch.manual_seed(seed)
    return torch.nn.Sequential(torch.nn.Linear(8, 300), torch.nn.Tanh(), torch.nn.Linear(300, 8))


def loss_of(model, batch):
    return (model(batch) - batch.flip(-1)).square().mean()


def new_engine(seed, optimizer, offload, stage):
    model, zero = new_model(seed), {"stage": stage, "reduce_bucket_size": 10**5}
    config = {
        "train_batch_size": BATCH,
        "optimizer": {"type": optimizer, "params": SETTINGS[optimizer]},
        "zero_optimization": zero | ({"offload_optimizer": {"device": "cpu"}} if offload else {}),
        "zero_allow_untested_optimizer": True,
        "gradient_clipping": 0,
    }
    return deepspeed.initialize(model=model, model_parameters=model.parameters(), config=config)[0]


def with_deepspeed(batches, *configuration):
    engine, losses = new_engine(0, *configuration), []
    for step, batch in enumerate(batches):
        if step == STEPS // 2:
            engine.save_checkpoint(sys.argv[1], str(configuration))
            engine = new_engine(1, *configuration)
            engine.load_checkpoint(sys.argv[1], str(configuration))
        loss = loss_of(engine, batch.to(engine.device))
        engine.backward(loss)
        engine.step()
        losses.append(loss.item())
    return type(engine.basic_optimizer).__name__, losses


def with_torch(batches, name, kind):
    """On one flat tensor, as under ZeRO. That matters to Lamb."""
    model, losses = new_model(0), []
    flat = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
    torch.nn.utils.vector_to_parameters(flat, model.parameters())
    optimizer = kind([flat], **SETTINGS[name])
    for batch in batches:
        loss = loss_of(model, batch)
        flat.grad = torch.cat([g.flatten() for g in torch.autograd.grad(loss, model.parameters())])
        optimizer.step()
        losses.append(loss.item())
    return losses


torch.manual_seed(2)
batches, runs = torch.randn(1, BATCH, 8).expand(STEPS, -1, -1), {}
for name, offload, kind in CONFIGURATIONS:
    for stage in (1, 2, 3):
        chosen, losses = with_deepspeed(batches, name, offload, stage)
        runs[f"{chosen} {stage}"] = {"losses": losses, "expected": with_torch(batches, name, kind)}
files = [kernel["name"].split(":")[0] for kernel in ds_jit.stats()["kernels"]]
print(json.dumps({"runs": runs, "files": files}))
torch.distributed.destroy_process_group()
