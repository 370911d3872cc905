"""ds_jit.optim's classes with their references and settings, and parameters to try them on."""

import torch

from ds_jit import optim
from plain_optimizers import Lamb, Lion

DECAY = {"lr": 0.01, "weight_decay": 0.1}
CASES = {
    "Adam": (optim.Adam, torch.optim.Adam, DECAY),
    "AdamW": (optim.AdamW, torch.optim.AdamW, DECAY),
    "amsgrad": (optim.AdamW, torch.optim.AdamW, DECAY | {"amsgrad": True, "betas": (0.8, 0.5)}),
    "maximize": (optim.Adam, torch.optim.Adam, DECAY | {"maximize": True}),
    "Adagrad": (
        optim.Adagrad,
        torch.optim.Adagrad,
        DECAY | {"lr_decay": 0.1, "initial_accumulator_value": 0.5, "maximize": True},
    ),
    "Lion": (optim.Lion, Lion, DECAY | {"maximize": True}),
    "Lamb": (optim.Lamb, Lamb, DECAY),
}
FIVE = ["Adam", "AdamW", "Adagrad", "Lion", "Lamb"]


def parameters(sizes, device, dtype=torch.float32):
    return [torch.randn(size).to(device, dtype).requires_grad_() for size in sizes]


def give_gradients(params):
    for p in params:
        p.grad = torch.randn_like(p).abs_().add_(0.5)  # One sign, which rounding cannot change.
