"""Calls the functions that DeepSpeed gives to torch.compile: Muon's, and MoE's gating."""

import sys

if "--late" in sys.argv:
    import deepspeed.runtime.zero.stage_1_and_2  # noqa: F401

import ds_jit  # noqa: F401, I001
import torch
from deepspeed.accelerator import get_accelerator
from deepspeed.moe.sharded_moe import top1gating
from deepspeed.runtime.zero.muon.original_muon import muon_update

torch.manual_seed(0)
device = get_accelerator().device_name()
gradient = torch.randn(32, 16, device=device)
momentum = torch.zeros_like(gradient)
update = muon_update(gradient.clone(), momentum, beta=0.9)
torch.testing.assert_close(momentum, 0.1 * gradient)  # Applied once, and only once.
singular_values = torch.linalg.svdvals(update.float())
assert singular_values.max() < 2 * singular_values.min()

logits = torch.randn(64, 4, device=device)
dispatched = top1gating(logits, 4.0, 4, use_rts=False)[2].sum(2)
assert dispatched.argmax(1).equal(logits.argmax(1))
