"""Reads a stack's weights and settings, and makes sure that none of its modules is left out."""

from typing import Any

import torch
from torch import nn

from ds_jit._generation.conventions import attention_of, uses_flash_attention
from ds_jit._generation.families import Family
from ds_jit._generation.rotary import is_rotary
from ds_jit._generation.unsupported import UnsupportedError
from ds_jit._generation.weights import Activation, Layer, Linear, Norm, Stack

_ACTIVATIONS: dict[str, Activation] = {
    "NewGELUActivation": "tanh_gelu",
    "FastGELUActivation": "tanh_gelu",
    "PytorchGELUTanh": "tanh_gelu",
    "GELUTanh": "tanh_gelu",
    "GELUActivation": "gelu",
    "ReLU": "relu",
    "SiLU": "silu",
    "SiLUActivation": "silu",
}
_CHANGES_NOTHING = (nn.Dropout, nn.Identity)  # Out of training.


def read_stack(stack: Any, family: Family, modules: dict[str, nn.Module]) -> Stack:
    """`modules` has all that the kernels replace, by their names in the stack."""
    config, reader = stack.config, _Reader(stack.config, family, modules)
    if getattr(config, "add_cross_attention", False):
        raise UnsupportedError("it has cross-attention, which no kernel computes")
    if len(getattr(stack, family.layers)) != config.num_hidden_layers:
        raise UnsupportedError("its number of layers is not config.num_hidden_layers; set that")
    heads = config.num_attention_heads
    described = Stack(
        layers=tuple(map(reader.layer, range(config.num_hidden_layers))),
        final_norm=reader.norm(family.final_norm),
        heads=heads,
        kv_heads=getattr(config, "num_key_value_heads", None) or heads,
        head_size=getattr(config, "head_dim", None) or config.hidden_size // heads,
    )
    reader.require_all_read()
    return described


class _Reader:
    def __init__(self, config: Any, family: Family, modules: dict[str, nn.Module]) -> None:
        self._config = config
        self._family = family
        self._modules = modules
        self._read: set[str] = set()

    def layer(self, index: int) -> Layer:
        paths, name = self._family.paths, f"{self._family.layers}.{index}"
        attention = self._module(f"{name}.{paths.attention}")
        if not getattr(attention, "is_causal", True):
            raise UnsupportedError(f"{name} has is_causal = False, and the kernels are causal")
        if getattr(attention, "layer_idx", None) not in (None, index):
            raise UnsupportedError(f"{name} has another layer's layer_idx; set it to {index}")
        window = self._family.window_of(self._config, self._module(name), index)
        own_window = getattr(attention, "sliding_window", window)
        if uses_flash_attention(self._config) and own_window != window:
            raise UnsupportedError(f"{name} and config differ in sliding_window; make them agree")
        return Layer(
            attention_norm=self.norm(f"{name}.{paths.attention_norm}"),
            qkv=tuple(self._linear(f"{name}.{path}") for path in paths.qkv),
            query_norm=self.norm(f"{name}.{paths.query_norm}") if paths.query_norm else None,
            key_norm=self.norm(f"{name}.{paths.key_norm}") if paths.key_norm else None,
            scale=_scale_of(attention, self._config),
            window=window or 0,
            attention_output=self._linear(f"{name}.{paths.attention_output}"),
            mlp_norm=self.norm(f"{name}.{paths.mlp_norm}"),
            up=tuple(self._linear(f"{name}.{path}") for path in paths.up),
            activation=self._activation(f"{name}.{paths.activation}"),
            down=self._linear(f"{name}.{paths.down}"),
        )

    def norm(self, name: str) -> Norm:
        module = self._module(name)
        if type(module) is nn.LayerNorm and module.bias is not None:
            return Norm(module.weight, module.bias, module.eps)
        if hasattr(module, "variance_epsilon"):
            return Norm(module.weight, None, module.variance_epsilon)
        raise self._out_of_place(name)

    def require_all_read(self) -> None:
        for name, module in self._modules.items():
            holds_what_was_read = any(f"{name}.{child}" in self._read for child in module._modules)
            is_idle = type(module) in _CHANGES_NOTHING or is_rotary(module)
            if not (name in self._read or holds_what_was_read or is_idle):
                raise self._out_of_place(name)

    def _linear(self, name: str) -> Linear:
        module = self._module(name)
        if type(module) is nn.Linear:
            return Linear(module.weight, module.bias)
        if type(module).__name__ == "Conv1D":
            return Linear(torch.t(module.weight.detach()), module.bias)
        raise self._out_of_place(name)

    def _activation(self, name: str) -> Activation:
        if (kind := type(self._module(name)).__name__) not in _ACTIVATIONS:
            raise UnsupportedError(f"there is no kernel for the activation {kind}")
        return _ACTIVATIONS[kind]

    def _module(self, name: str) -> Any:
        if name not in self._modules:
            raise UnsupportedError(f"it has no module {name}; put the original one back")
        self._read.add(name)
        return self._modules[name]

    def _out_of_place(self, name: str) -> UnsupportedError:
        kind = type(self._modules[name]).__name__
        return UnsupportedError(f"{name} is a {kind}, which the original model lacks; remove it")


def _scale_of(attention: Any, config: Any) -> float:
    if hasattr(attention, "scaling"):
        return float(attention.scaling)
    usual = attention.head_dim**-0.5
    scale = usual if getattr(attention, "scale_attn_weights", True) else 1.0
    if getattr(attention, "scale_attn_by_inverse_layer_idx", False):
        scale /= attention.layer_idx + 1
    if scale != usual and attention_of(config) != "eager":
        raise UnsupportedError(
            "in this release only eager attention honours its scaling; "
            'load it with attn_implementation="eager"'
        )
    return float(scale)
