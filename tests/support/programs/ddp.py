"""Under torchrun: trains with DDP and each of ds_jit's optimizers, and alone on the whole batch."""

import copy
import json
import sys

import gloo_exit  # noqa: F401
import torch
import torch.distributed as dist

import ds_jit

device = sys.argv[1]
dist.init_process_group("gloo")


def stays_identical_in_bfloat16(name):
    """Each rank has its own seed, batches and number of threads."""
    torch.manual_seed(dist.get_rank())
    torch.set_num_threads(1 + dist.get_rank())
    layer = torch.nn.Linear(400, 400).to(device, torch.bfloat16)
    model = torch.nn.parallel.DistributedDataParallel(layer)
    initial = layer.weight.detach().clone()
    optimizer = getattr(ds_jit.optim, name)(model.parameters(), lr=1e-5, stochastic_rounding=True)
    for batch in torch.randn(3, 2, 400).to(device, torch.bfloat16):
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
    weights = [None, None]
    dist.all_gather_object(weights, layer.weight.detach().float().cpu())
    # Rounding to nearest would leave weights this large where they were.
    return torch.equal(*weights) and bool((layer.weight != initial)[initial.abs() > 0.03].any())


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
for name, outcome in results.items():
    outcome["identical when stochastic"] = stays_identical_in_bfloat16(name)
if dist.get_rank() == 0:
    print(json.dumps(results), flush=True)
dist.barrier()
dist.destroy_process_group()
