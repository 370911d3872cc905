"""Gets the cosines and sines of the rotary embedding, exactly as the model defines them."""

import inspect
from typing import Any

import torch
from torch import Tensor

# In these kinds of rope scaling, the frequencies never depend on the length of the sequence.
_FIXED_KINDS = ("default", "linear", "llama3", "yarn")


def is_rotary(module: Any) -> bool:
    return hasattr(module, "inv_freq")


def rotary_module_of(stack: Any) -> Any:
    """Older releases have an equal one in every layer."""
    return (
        stack.rotary_emb if hasattr(stack, "rotary_emb") else stack.layers[0].self_attn.rotary_emb
    )


class Rotary:
    def __init__(self, op: Any, module: Any) -> None:
        self._op = op
        self._module = module
        # In older releases it gives a table that ends with the sequence.
        self.takes_any_position = "position_ids" in inspect.signature(module.forward).parameters

    def table(self, embeddings: Tensor, positions: Tensor, length: int) -> Tensor:
        """Returns float32 [rows, tokens, head size]: each token's cosines, and then its sines."""
        module = self._module
        is_fixed = getattr(module, "rope_type", None) in _FIXED_KINDS
        if is_fixed and not positions.is_floating_point():  # One kernel in place of ten.
            frequencies = module.inv_freq
            if frequencies.device != positions.device or frequencies.dtype is torch.float64:
                frequencies = frequencies.to(positions.device, torch.float32)
            table: Tensor = self._op._rotary_table(
                positions.long(), frequencies, module.attention_scaling
            )
            return table
        if self.takes_any_position:
            parts = module(embeddings, positions)
        else:
            parts = [part.flatten(0, -2)[positions] for part in module(embeddings, seq_len=length)]
        return torch.cat([part.chunk(2, -1)[0] for part in parts], -1).float()
