"""Gives the op torch's attention, for prompts and for batches that are too large for its graph."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

_MASK_ALIGNMENT = 16  # torch would otherwise copy the mask for every layer.
_CUDNN = 3  # SDPBackend.CUDNN_ATTENTION, which the oldest releases lack.

# It takes the queries, keys, values and bias, whether attention is causal, and the scale.
Attend = Callable[[Tensor, Tensor, Tensor, Tensor | None, bool, float], Tensor]


class PromptAttention:
    """Serves the layers of one call.

    `settings` has each layer's scale and window. `mask` is [batch, all tokens], with 0 for padding.
    """

    def __init__(self, settings: list[tuple[float, int]], mask: Tensor | None) -> None:
        self._settings = settings
        self._mask = mask
        self._biases: dict[tuple[int, int], Tensor | None] = {}
        self._attend: Attend | None = None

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
        self._attend = self._attend or _backend_for(queries, keys, values)
        return self._attend(queries, keys, values, bias, is_causal, scale)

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


def _backend_for(queries: Tensor, keys: Tensor, values: Tensor) -> Attend:
    """cuDNN takes up to half a second to plan for each new length, and most prompts have one."""
    return _without_cudnn if torch._fused_sdp_choice(queries, keys, values) == _CUDNN else _usual


def _usual(
    queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None, causal: bool, scale: float
) -> Tensor:
    return scaled_dot_product_attention(queries, keys, values, bias, is_causal=causal, scale=scale)


def _without_cudnn(
    queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None, causal: bool, scale: float
) -> Tensor:
    """torch's public way to choose a backend would change it for other threads too."""
    if bias is None and torch.backends.cuda.is_flash_attention_available():
        flash = torch._scaled_dot_product_flash_attention
        return flash(queries, keys, values, is_causal=causal, scale=scale)[0]
    if bias is not None:
        bias = bias.expand(*queries.shape[:-1], -1)
    efficient = torch._scaled_dot_product_efficient_attention
    return efficient(queries, keys, values, bias, False, is_causal=causal, scale=scale)[0]
