"""Reads the decoder stacks of the model families that ds_jit knows."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from ds_jit._generation.unsupported import UnsupportedError
from ds_jit._generation.weights import Activation, Layer, Linear, Norm, Stack

NAMES = "GPT-2, Llama, Mistral, Qwen2 and Qwen3"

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


@dataclass(frozen=True)
class Family:
    """The strings name the stack's children, and the class of its result."""

    token_embedding: str
    layers: str
    final_norm: str
    output_class: str
    read_layer: Callable[[Any, Any], Layer]  # It takes the layer and the configuration.
    has_rotary: bool


def family_of(module: nn.Module) -> Family | None:
    """A subclass belongs to the family too, unless it has a forward of its own."""
    owner = stack_class_of(module)
    return _FAMILIES.get((owner.__module__, owner.__name__))


def stack_class_of(module: nn.Module) -> type:
    return next(each for each in type(module).__mro__ if "forward" in vars(each))


def modeling_module_of(stack: nn.Module) -> Any:
    return sys.modules[stack_class_of(stack).__module__]


def read_stack(stack: Any, family: Family) -> Stack:
    config, layers = stack.config, getattr(stack, family.layers)
    if len(layers) != config.num_hidden_layers:
        raise UnsupportedError("the number of layers differs from the configuration's")
    heads = config.num_attention_heads
    return Stack(
        layers=tuple(family.read_layer(layer, config) for layer in layers),
        final_norm=_norm(getattr(stack, family.final_norm)),
        heads=heads,
        kv_heads=getattr(config, "num_key_value_heads", None) or heads,
        head_size=getattr(config, "head_dim", None) or config.hidden_size // heads,
    )


def _gpt2_layer(block: Any, config: Any) -> Layer:
    if config.add_cross_attention:
        raise UnsupportedError("the model has cross-attention")
    return Layer(
        attention_norm=_norm(block.ln_1),
        qkv=(_linear(block.attn.c_attn),),
        scale=_gpt2_scale(block.attn, config),
        attention_output=_linear(block.attn.c_proj),
        mlp_norm=_norm(block.ln_2),
        up=(_linear(block.mlp.c_fc),),
        activation=_activation(block.mlp.act),
        down=_linear(block.mlp.c_proj),
    )


def _gpt2_scale(attention: Any, config: Any) -> float:
    if hasattr(attention, "scaling"):
        return float(attention.scaling)
    usual = attention.head_dim**-0.5
    scale = usual if attention.scale_attn_weights else 1.0
    if attention.scale_attn_by_inverse_layer_idx:
        scale /= attention.layer_idx + 1
    if scale != usual and getattr(config, "_attn_implementation", "eager") != "eager":
        raise UnsupportedError("in this release only eager attention honours the model's scaling")
    return float(scale)


def _llama_layer(layer: Any, config: Any) -> Layer:
    attention, mlp = layer.self_attn, layer.mlp
    has_qk_norm = hasattr(attention, "q_norm")
    return Layer(
        attention_norm=_norm(layer.input_layernorm),
        qkv=(_linear(attention.q_proj), _linear(attention.k_proj), _linear(attention.v_proj)),
        query_norm=_norm(attention.q_norm) if has_qk_norm else None,
        key_norm=_norm(attention.k_norm) if has_qk_norm else None,
        scale=getattr(attention, "scaling", attention.head_dim**-0.5),
        attention_output=_linear(attention.o_proj),
        mlp_norm=_norm(layer.post_attention_layernorm),
        up=(_linear(mlp.up_proj), _linear(mlp.gate_proj)),
        activation=_activation(mlp.act_fn),
        down=_linear(mlp.down_proj),
    )


def _mistral_layer(layer: Any, config: Any) -> Layer:
    return _llama_layer(layer, config)._replace(window=config.sliding_window or 0)


def _qwen_layer(layer: Any, config: Any) -> Layer:
    kinds = getattr(config, "layer_types", None)
    slides = kinds is None or kinds[layer.self_attn.layer_idx] == "sliding_attention"
    return _llama_layer(layer, config)._replace(window=(config.sliding_window or 0) * slides)


def _linear(module: Any) -> Linear:
    if type(module) is nn.Linear:
        return Linear(module.weight, module.bias)
    if type(module).__name__ == "Conv1D":
        return Linear(torch.t(module.weight.detach()), module.bias)
    raise UnsupportedError(f"a layer has a {type(module).__name__} in place of a linear one")


def _norm(module: Any) -> Norm:
    if type(module) is nn.LayerNorm and module.bias is not None:
        return Norm(module.weight, module.bias, module.eps)
    if type(module).__name__.endswith("RMSNorm"):
        return Norm(module.weight, None, module.variance_epsilon)
    raise UnsupportedError(f"the model has a {type(module).__name__} in place of its usual norm")


def _activation(module: Any) -> Activation:
    if (name := type(module).__name__) not in _ACTIVATIONS:
        raise UnsupportedError(f"there is no kernel for the activation {name}")
    return _ACTIVATIONS[name]


def _like_llama(read_layer: Callable[[Any, Any], Layer]) -> Family:
    return Family("embed_tokens", "layers", "norm", "BaseModelOutputWithPast", read_layer, True)


_GPT2 = Family("wte", "h", "ln_f", "BaseModelOutputWithPastAndCrossAttentions", _gpt2_layer, False)

_FAMILIES = {
    (f"transformers.models.{name.lower()}.modeling_{name.lower()}", f"{name}Model"): family
    for name, family in {
        "GPT2": _GPT2,
        "Llama": _like_llama(_llama_layer),
        "Mistral": _like_llama(_mistral_layer),
        "Qwen2": _like_llama(_qwen_layer),
        "Qwen3": _like_llama(_qwen_layer),
    }.items()
}
