"""Under torchrun: trains with DDP and each of ds_jit's optimizers, and alone on the whole batch."""

import copy
import json
import os
import sys

import torch
import torch.distributed as dist

import ds_jit

device = sys.argv[1]
dist.init_process_group("gloo")
results = {}
for name in ds_jit.optim.__all__:
    torch.manual_seed(0)
    alone = torch.nn.Sequential(torch.nn.Linear(8, 99), torch.nn.Tanh(), torch.nn.Linear(99, 8))
    shared = torch.nn.parallel.DistributedDataParallel(
        copy.deepcopy(alone.to(device)), gradient_as_bucket_view=True
    )
    batches = torch.randn(6, 16, 8).to(device)
    losses, initial = {}, [p.tolist() for p in shared.parameters()]
    for key, model in (("expected", alone), ("losses", shared)):
        optimizer = getattr(ds_jit.optim, name)(model.parameters(), lr=0.01)
        losses[key] = []
        for batch in batches:
            part = batch if model is alone else batch.chunk(2)[dist.get_rank()]
            optimizer.zero_grad()
            (model(part) - part).square().mean().backward()
            optimizer.step()
            with torch.no_grad():
                losses[key].append((model(batch) - batch).square().mean().item())
    weights = [None, None]
    dist.all_gather_object(weights, [p.tolist() for p in shared.parameters()])
    results[name] = {
        **losses,
        "identical": weights[0] == weights[1],
        "moved": weights[0] != initial,
    }
if dist.get_rank() == 0:
    print(json.dumps(results), flush=True)
dist.barrier()
os._exit(0)  # Gloo's threads can abort Python as it shuts down.
