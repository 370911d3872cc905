"""A decoder stack, written as plainly as possible in float64."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ds_jit._generation.runner import Decoded
from ds_jit._generation.weights import Layer, Linear, Norm, Stack

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "tanh_gelu": lambda values: functional.gelu(values, approximate="tanh"),
    "gelu": functional.gelu,
    "silu": functional.silu,
}


def rotary_table(positions: Tensor, frequencies: Tensor, scale: float) -> Tensor:
    angles = (positions[..., None] * frequencies.float()).double()  # As models round them.
    return torch.cat([angles.cos(), angles.sin()], -1) * scale


def attention(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, scale: float, window: int
) -> Tensor:
    """The queries belong to the last tokens. One that sees no key gives zeros."""
    group, slots = queries.shape[1] // keys.shape[1], keys.shape[2]
    slot = torch.arange(slots, device=keys.device)
    age = slot[-queries.shape[2] :, None] - slot
    visible = (age >= 0) & (age < (window or slots))
    if mask is not None:
        visible = visible & (mask[:, None, None, -slots:] != 0)
    scores = queries @ keys.repeat_interleave(group, 1).mT * scale
    weights = scores.masked_fill(~visible, -torch.inf).softmax(-1).masked_fill(~visible, 0)
    return weights @ values.repeat_interleave(group, 1)


def decode(
    stack: Stack,
    embeddings: Tensor,
    rotary: Tensor | None,
    mask: Tensor | None,
    past: Sequence[Tensor],
) -> Decoded:
    residual = embeddings.double()
    layer_inputs, cache = [], []
    for index, layer in enumerate(stack.layers):
        layer_inputs.append(residual)
        queries, keys, values = _heads(stack, layer, residual, rotary)
        if past:
            keys = torch.cat([past[2 * index].double(), keys], 2)
            values = torch.cat([past[2 * index + 1].double(), values], 2)
        cache += [keys, values]
        context = attention(queries, keys, values, mask, layer.scale, layer.window)
        residual = residual + _linear(layer.attention_output, context.transpose(1, 2).flatten(2))
        *up, gate = (_linear(each, _norm(layer.mlp_norm, residual)) for each in layer.up)
        activated = _ACTIVATIONS[layer.activation](gate) * (up[0] if up else 1)
        residual = residual + _linear(layer.down, activated)
    return Decoded(_norm(stack.final_norm, residual), layer_inputs, cache)


def _heads(stack: Stack, layer: Layer, residual: Tensor, rotary: Tensor | None) -> list[Tensor]:
    normed = _norm(layer.attention_norm, residual)
    joined = torch.cat([_linear(each, normed) for each in layer.qkv], -1)
    heads = joined.view(*joined.shape[:2], -1, stack.head_size).transpose(1, 2)
    queries, keys, values = torch.split(heads, [stack.heads, stack.kv_heads, stack.kv_heads], 1)
    queries, keys = _norm(layer.query_norm, queries), _norm(layer.key_norm, keys)
    return [_rotated(queries, rotary), _rotated(keys, rotary), values]


def _rotated(heads: Tensor, rotary: Tensor | None) -> Tensor:
    if rotary is None:
        return heads
    cosines, sines = rotary[:, None].double().chunk(2, -1)
    low, high = heads.chunk(2, -1)
    return torch.cat([low * cosines - high * sines, high * cosines + low * sines], -1)


def _linear(linear: Linear, values: Tensor) -> Tensor:
    return values @ linear.weight.double().T + (0 if linear.bias is None else linear.bias)


def _norm(norm: Norm | None, values: Tensor) -> Tensor:
    if norm is None:
        return values
    if norm.bias is not None:
        values = values - values.mean(-1, keepdim=True)
    scaled = values * (values.square().mean(-1, keepdim=True) + norm.epsilon).rsqrt() * norm.weight
    return scaled if norm.bias is None else scaled + norm.bias
