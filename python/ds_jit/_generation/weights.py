"""Describes a decoder stack to the op. The tensors are the model's own parameters."""

from typing import Literal, NamedTuple

from torch import Tensor

Activation = Literal["relu", "tanh_gelu", "gelu", "silu"]


class Linear(NamedTuple):
    weight: Tensor  # [outputs, inputs], which may be a transposed view.
    bias: Tensor | None


class Norm(NamedTuple):
    weight: Tensor
    bias: Tensor | None  # None for an RMS norm.
    epsilon: float


class Layer(NamedTuple):
    attention_norm: Norm
    qkv: tuple[Linear, ...]  # One matrix, or one each for the queries, the keys and the values.
    scale: float
    attention_output: Linear
    mlp_norm: Norm
    up: tuple[Linear, ...]  # One matrix, or one and its gate.
    activation: Activation
    down: Linear
    query_norm: Norm | None = None
    key_norm: Norm | None = None
    window: int = 0  # How many keys a query sees, up to its own; 0 for all.


class Stack(NamedTuple):
    layers: tuple[Layer, ...]
    final_norm: Norm
    heads: int
    kv_heads: int
    head_size: int
