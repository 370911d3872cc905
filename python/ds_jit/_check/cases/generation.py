"""The cases of the op behind ds_jit.inject, on small random stacks."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ds_jit._check.case import FLOAT_TYPES, HALF_TYPES, Case, Cases, Op, Random, random_case
from ds_jit._check.comparison import assert_near, assert_within
from ds_jit._check.formulas import generation as formulas
from ds_jit._generation.runner import Decoded, Runner
from ds_jit._generation.weights import Activation, Layer, Linear, Norm, Stack

# Each layer rounds its results about ten times.
_ROUNDINGS = 12


@dataclass(frozen=True)
class Shape:
    """A stack with an MLP that has a gate is built like Qwen3, and any other like GPT-2."""

    activation: Activation
    width: int = 96
    mlp_width: int = 160
    heads: int = 6
    kv_heads: int = 6
    head_size: int = 16
    windows: tuple[int, ...] = (0, 0)

    @property
    def is_gated(self) -> bool:
        return self.activation in ("silu", "gelu")


def random_stack(shape: Shape, random: Random) -> Stack:
    gated, width = shape.is_gated, shape.width

    def linear(outputs: int, inputs: int, *, has_bias: bool = True) -> Linear:
        weight = random(outputs, inputs) if gated else random(inputs, outputs).T
        return Linear(weight.div_(inputs**0.5), random(outputs) / 4 if has_bias else None)

    def norm(size: int) -> Norm:
        return Norm(1 + random(size) / 4, None if gated else random(size) / 4, 1e-2)

    sizes = [heads * shape.head_size for heads in (shape.heads, shape.kv_heads, shape.kv_heads)]
    layers = [
        Layer(
            attention_norm=norm(width),
            qkv=tuple(linear(size, width) for size in (sizes if gated else [sum(sizes)])),
            query_norm=norm(shape.head_size) if gated else None,
            key_norm=norm(shape.head_size) if gated else None,
            scale=shape.head_size**-0.5,
            window=window,
            attention_output=linear(width, sizes[0]),
            mlp_norm=norm(width),
            up=tuple(linear(shape.mlp_width, width, has_bias=not gated) for _ in range(1 + gated)),
            activation=shape.activation,
            down=linear(width, shape.mlp_width),
        )
        for window in shape.windows
    ]
    return Stack(tuple(layers), norm(width), shape.heads, shape.kv_heads, shape.head_size)


def decode_and_compare(
    run: Runner,
    stack: Stack,
    embeddings: Tensor,
    rotary: Tensor | None,
    mask: Tensor | None,
    past: Sequence[Tensor],
) -> Decoded:
    expected = formulas.decode(stack, embeddings, rotary, mask, past)
    actual = run(embeddings, rotary, mask, past, keep_layer_inputs=True)
    for ours, exact in zip(_tensors_of(actual), _tensors_of(expected), strict=True):
        assert_near(ours, exact, _ROUNDINGS)
    return actual


def _tensors_of(decoded: Decoded) -> list[Tensor]:
    return [*decoded.cache, *decoded.layer_inputs, decoded.last_hidden_state]


def _continue(
    op: Op, random: Random, *, like: str, batch: int, tokens: int, mlp_width: int = 2080
) -> None:
    """The first call copies the past in, and the second appends to it. Two blocks share it."""
    shape = Shape("tanh_gelu", mlp_width=mlp_width)
    if like == "Qwen3":
        shape = Shape("silu", mlp_width=mlp_width, kv_heads=2, head_size=128, windows=(0, 5))
    stack = random_stack(shape, random)
    run = Runner(op, stack)
    past = list(random(2 * len(stack.layers), batch, shape.kv_heads, 300, shape.head_size))
    for _ in range(2):
        angles = random(batch, tokens, shape.head_size // 2).float()
        rotary = torch.cat([angles.cos(), angles.sin()], -1) if shape.is_gated else None
        mask = random(batch, past[0].shape[2] + tokens) > -1
        mask[:, -tokens:] = True
        embeddings = random(batch, tokens, shape.width)
        past = decode_and_compare(run, stack, embeddings, rotary, mask, past).cache


def _rotary_table(op: Op, random: Random) -> None:
    positions, frequencies = (random(3, 50).float() * 9000).long().abs(), random(24).abs()
    actual = op._rotary_table(positions, frequencies, 1.25)
    assert_within(actual, formulas.rotary_table(positions, frequencies, 1.25), atol=1e-6)


def _cases(device: str) -> list[Case]:
    return [
        *(random_case(_rotary_table, device, dtype) for dtype in FLOAT_TYPES),
        *(
            random_case(_continue, device, dtype, like=like, batch=batch, tokens=tokens)
            for dtype in FLOAT_TYPES
            for like in ("GPT-2", "Qwen3")
            for batch, tokens in ((1, 1), (3, 1), (11, 1), (2, 7))
        ),
        # A large batch's kernel depends on the size of the matrix, and on that of the GPU.
        *(
            random_case(_continue, device, dtype, like=like, batch=11, tokens=1, mlp_width=width)
            for dtype in HALF_TYPES
            for like in ("GPT-2", "Qwen3")
            for width in (544, 4128)
        ),
    ]


CASES: dict[str, Cases] = {"generation": _cases}
