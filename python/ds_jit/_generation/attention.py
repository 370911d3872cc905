"""Gives the op torch's attention, for prompts and for batches that are too large for its graph."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

_MASK_ALIGNMENT = 16  # torch would otherwise copy the mask for every layer.
_CUDNN = 3  # SDPBackend.CUDNN_ATTENTION, which the oldest releases lack.
_MOST_BIASES, _LEAST_QUERIES = 1 << 25, 512  # In one call of torch's attention.

# It takes the queries, keys, values and bias, whether attention is causal, and the scale.
Attend = Callable[[Tensor, Tensor, Tensor, Tensor | None, bool, float], Tensor]


class PromptAttention:
    """Serves the layers of one call.

    `settings` has each layer's scale and window. `mask` is [batch, all tokens], with 0 for padding.
    """

    def __init__(self, settings: list[tuple[float, int]], mask: Tensor | None) -> None:
        self._settings = settings
        self._mask = mask
        self._biases: dict[tuple[int, int], Tensor] = {}
        self._attend: Attend | None = None

    def __call__(self, index: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        scale, window = self._settings[index]
        tokens, slots = queries.shape[2], keys.shape[2]
        window = min(window or slots, slots)
        if window == slots and tokens in (1, slots) and not self._has_padding:
            return self._over_groups(queries, keys, values, None, scale)
        rows = len(queries) if self._has_padding else 1
        block = max(_LEAST_QUERIES, _MOST_BIASES // (rows * slots))
        if tokens > block:
            return self._in_blocks(queries, keys, values, scale, window, block)
        if (slots, window) not in self._biases:
            self._biases[slots, window] = self._bias(queries, slots, window, later=0)
        return self._over_groups(queries, keys, values, self._biases[slots, window], scale)

    @functools.cached_property
    def _has_padding(self) -> bool:
        return self._mask is not None and not self._mask.all()

    def _in_blocks(
        self, queries: Tensor, keys: Tensor, values: Tensor, scale: float, window: int, block: int
    ) -> Tensor:
        """A bias for all pairs of tokens would be the largest tensor of a long prompt."""
        batch, heads, tokens, size = queries.shape
        context = queries.new_empty(batch, tokens, heads, size).transpose(1, 2)
        earlier = keys.shape[2] - tokens
        for start in range(0, tokens, block):
            stop = min(start + block, tokens)
            part = queries[:, :, start:stop]
            seen = slice(max(earlier + start + 1 - window, 0), earlier + stop)
            bias = self._bias(part, seen.stop - seen.start, window, later=tokens - stop)
            context[:, :, start:stop] = self._over_groups(
                part, keys[:, :, seen], values[:, :, seen], bias, scale
            )
        return context

    def _bias(self, queries: Tensor, slots: int, window: int, later: int) -> Tensor:
        """The queries are those of the last slots, and `later` more tokens follow them."""
        tokens = queries.shape[2]
        visible = queries.new_ones(tokens, slots, dtype=torch.bool)
        visible = visible.tril_(slots - tokens).triu_(slots - tokens + 1 - window)[None, None]
        if self._mask is not None and self._has_padding:
            real = self._mask.narrow(1, -slots - later, slots) != 0
            visible = visible & real[:, None, None]
            visible |= ~visible.any(-1, keepdim=True)  # Or a padding token would become NaN.
        bias = queries.new_full((*visible.shape[:-1], slots + -slots % _MASK_ALIGNMENT), -torch.inf)
        return bias[..., :slots].masked_fill_(visible, 0)

    def _over_groups(
        self, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None, scale: float
    ) -> Tensor:
        group = queries.shape[1] // keys.shape[1]
        if group > 1:  # torch takes grouped heads only from 2.5, and slowly if there is a mask.
            keys, values = (part.repeat_interleave(group, 1) for part in (keys, values))
        is_causal = bias is None and queries.shape[2] > 1
        self._attend = self._attend or _backend_for(queries, keys, values)
        return self._attend(queries, keys, values, bias, is_causal, scale)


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
