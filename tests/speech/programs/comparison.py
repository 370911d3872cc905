"""What the programs here share. Each takes a device, and prints what `compare` finds."""

import json
import sys

import torch

import ds_jit
from tiny_models import fallbacks, kernels_for

sys.modules["mpi4py"] = None  # With it DeepSpeed would use its one fixed port.
DEVICE = sys.argv[1]
torch.backends.cudnn.allow_tf32 = False  # A vocoder would magnify the last bits.


def randomize(model):
    """Biases of zero and norms of one would hide mistakes. XTTS rounds its weights to float16."""
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.copy_((parameter + 0.04 * torch.randn_like(parameter)).half())


def compare(run):
    """`run` takes `use_deepspeed`, and returns tensors by name."""
    with torch.no_grad(), kernels_for(DEVICE), fallbacks() as reasons:
        expected, actual = run(False), run(True)
    errors = {}
    for name, theirs in expected.items():
        assert actual[name].shape == theirs.shape, name
        errors[name] = float((actual[name].double() - theirs).abs().max() / theirs.double().std())
    used = any("generation::project" in kernel["name"] for kernel in ds_jit.stats()["kernels"])
    print(json.dumps({"errors": errors, "fallbacks": sorted(set(reasons)), "used_kernels": used}))
