"""Tells GradScaler, and nobody else, that an optimizer can unscale gradients itself."""

from __future__ import annotations

import sys
from types import FrameType

import torch


class OfferToUnscale:
    """The attribute `_step_supports_amp_scaling`, which its readers take in two senses.

    GradScaler reads it as "can unscale": it then hands over its scale and its overflow flag as
    tensors, and does not wait for the GPU. Lightning reads it as "must unscale", and refuses to
    clip gradients. These optimizers can, but need not. False is always safe, so it is the answer
    for any reader that is not recognised.

    With `fused=True`, torch's constructor sets the attribute on the instance, which hides this.
    """

    def __get__(self, optimizer: torch.optim.Optimizer | None, owner: type) -> bool:
        reader = sys._getframe(1)
        if optimizer is None or not _module_of(reader).endswith("grad_scaler"):
            return False
        # accelerate holds its scheduler back after an overflow only if the scaler skips `step`.
        if _module_of(reader.f_back) == "accelerate.optimizer":
            return _has_float16(optimizer)  # GradScaler refuses to unscale those itself.
        return True


def _module_of(frame: FrameType | None) -> str:
    return "" if frame is None else str(frame.f_globals.get("__name__"))


def _has_float16(optimizer: torch.optim.Optimizer) -> bool:
    groups = optimizer.param_groups
    return any(p.dtype == torch.float16 for group in groups for p in group["params"])
