"""Gives the op torch's attention, for prompts and for batches that are too large for its graph."""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

_MASK_ALIGNMENT = 16  # torch would otherwise copy the mask for every layer.


class PromptAttention:
    """Serves the layers of one call.

    `settings` has each layer's scale and window. `mask` is [batch, all tokens], with 0 for padding.
    """

    def __init__(self, settings: list[tuple[float, int]], mask: Tensor | None) -> None:
        self._settings = settings
        self._mask = mask
        self._biases: dict[tuple[int, int], Tensor | None] = {}

    def __call__(self, index: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        scale, window = self._settings[index]
        group, slots = queries.shape[1] // keys.shape[1], keys.shape[2]
        kind = (slots, min(window or slots, slots))
        if kind not in self._biases:
            self._biases[kind] = self._bias(queries, *kind)
        bias = self._biases[kind]
        if group > 1:  # torch takes grouped heads only from 2.5, and slowly if there is a mask.
            keys, values = (part.repeat_interleave(group, 1) for part in (keys, values))
        is_causal = bias is None and queries.shape[2] > 1
        return scaled_dot_product_attention(
            queries, keys, values, bias, is_causal=is_causal, scale=scale
        )

    def _bias(self, queries: Tensor, slots: int, window: int) -> Tensor | None:
        """What to add to the scores, or None if torch's faster causal attention will do."""
        tokens = queries.shape[2]
        real = None if self._mask is None else self._mask[:, None, None, -slots:] != 0
        if window == slots and tokens in (1, slots) and (real is None or real.all()):
            return None
        slot = torch.arange(slots, device=queries.device)
        age = slot[-tokens:, None] - slot
        visible = ((age >= 0) & (age < window))[None, None]
        if real is not None:
            visible = visible & real
            visible |= ~visible.any(-1, keepdim=True)  # Or a padding token would become NaN.
        bias = queries.new_zeros(*visible.shape[:-1], slots + -slots % _MASK_ALIGNMENT)
        return bias[..., :slots].masked_fill_(~visible, -torch.inf)
