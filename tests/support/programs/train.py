"""Trains a small model with DeepSpeed and with torch's AdamW, and prints both sets of losses."""

import argparse
import copy
import json
import sys

import gloo_exit  # noqa: F401

# With mpi4py DeepSpeed would use its one fixed port, and tests run side by side.
sys.modules["mpi4py"] = None

parser = argparse.ArgumentParser()
parser.add_argument("--offload", action="store_true")
parser.add_argument("--stage", type=int, default=2)
parser.add_argument("--bf16", action="store_true")
parser.add_argument("--no-import", action="store_true", help="leave out `import ds_jit`")
parser.add_argument("--local_rank")  # From the deepspeed launcher.
options = parser.parse_args()

if not options.no_import:
    import ds_jit

import deepspeed  # noqa: E402
import torch  # noqa: E402

STEPS, BATCH = 12, 16
ADAMW = {"lr": 3e-3, "betas": (0.9, 0.99), "eps": 1e-8, "weight_decay": 0.1}

torch.manual_seed(0)
model = torch.nn.Sequential(
    torch.nn.Embedding(97, 48), torch.nn.Linear(48, 701), torch.nn.GELU(), torch.nn.Linear(701, 97)
)
reference = copy.deepcopy(model)
batches = torch.randint(97, (STEPS, BATCH, 8))


def loss_of(network, tokens):
    logits = network(tokens).float().flatten(0, 1)
    return torch.nn.functional.cross_entropy(logits, ((tokens * 7 + 3) % 97).flatten())


zero = {"stage": options.stage, "reduce_bucket_size": 10**6}
if options.offload:
    zero["offload_optimizer"] = {"device": "cpu"}
engine, *_ = deepspeed.initialize(
    model=model,
    model_parameters=model.parameters(),
    config={
        "train_batch_size": BATCH,
        "optimizer": {"type": "AdamW", "params": ADAMW},
        "zero_optimization": zero,
        "gradient_clipping": 0,
        "bf16": {"enabled": options.bf16},
    },
)
rank, ranks = torch.distributed.get_rank(), torch.distributed.get_world_size()
optimizer = torch.optim.AdamW(reference.parameters(), **ADAMW)
losses, expected = [], []
for tokens in batches:
    loss = loss_of(engine, tokens.chunk(ranks)[rank].to(engine.device))
    engine.backward(loss)
    engine.step()
    total = loss.detach().clone()
    torch.distributed.all_reduce(total)
    losses.append(total.item() / ranks)

    optimizer.zero_grad()
    loss = loss_of(reference, tokens)
    loss.backward()
    optimizer.step()
    expected.append(loss.item())

import ds_jit  # noqa: E402

if rank == 0:
    result = {"losses": losses, "expected": expected, "ranks": ranks, "stats": ds_jit.stats()}
    print(json.dumps({**result, "device": engine.device.type, "package": ds_jit.__file__}))
torch.distributed.destroy_process_group()
