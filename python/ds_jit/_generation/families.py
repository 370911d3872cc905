"""Lists the model families that ds_jit knows, and where each keeps its parts."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from torch import nn

NAMES = "GPT-2, Llama, Mistral, Qwen2 and Qwen3"


@dataclass(frozen=True)
class LayerPaths:
    """The names of a layer's submodules. Most fields are those of `weights.Layer`."""

    attention: str
    attention_norm: str
    qkv: tuple[str, ...]
    attention_output: str
    mlp_norm: str
    up: tuple[str, ...]
    activation: str
    down: str
    query_norm: str | None = None
    key_norm: str | None = None


@dataclass(frozen=True)
class Family:
    """The strings name the stack's children, and the class of its result."""

    token_embedding: str
    position_embedding: str | None  # The other families have a rotary embedding.
    layers: str
    final_norm: str
    output_class: str
    paths: LayerPaths
    # It takes the configuration, a layer and the layer's index.
    window_of: Callable[[Any, Any, int], int | None] = lambda *_: None

    @property
    def embeddings(self) -> tuple[str | None, ...]:
        """The children that are called, not replaced, so that they may be anything."""
        return self.token_embedding, self.position_embedding


def family_of(module: nn.Module) -> Family | None:
    """A subclass belongs to the family too, unless it has a forward of its own."""
    owner = stack_class_of(module)
    return _FAMILIES.get((owner.__module__, owner.__name__))


def stack_class_of(module: nn.Module) -> type:
    return next(each for each in type(module).__mro__ if "forward" in vars(each))


def modeling_module_of(stack: nn.Module) -> Any:
    return sys.modules[stack_class_of(stack).__module__]


def _qwen_window(config: Any, layer: Any, index: int) -> int | None:
    """A release that copies the kind of attention to the layer goes by that copy."""
    kinds = getattr(config, "layer_types", None)
    slides = kinds is None or getattr(layer, "attention_type", kinds[index]) == "sliding_attention"
    return config.sliding_window if slides else None


_GPT2 = Family(
    token_embedding="wte",
    position_embedding="wpe",
    layers="h",
    final_norm="ln_f",
    output_class="BaseModelOutputWithPastAndCrossAttentions",
    paths=LayerPaths(
        attention="attn",
        attention_norm="ln_1",
        qkv=("attn.c_attn",),
        attention_output="attn.c_proj",
        mlp_norm="ln_2",
        up=("mlp.c_fc",),
        activation="mlp.act",
        down="mlp.c_proj",
    ),
)

_LLAMA = Family(
    token_embedding="embed_tokens",
    position_embedding=None,
    layers="layers",
    final_norm="norm",
    output_class="BaseModelOutputWithPast",
    paths=LayerPaths(
        attention="self_attn",
        attention_norm="input_layernorm",
        qkv=("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
        attention_output="self_attn.o_proj",
        mlp_norm="post_attention_layernorm",
        up=("mlp.up_proj", "mlp.gate_proj"),
        activation="mlp.act_fn",
        down="mlp.down_proj",
    ),
)

_QWEN3_PATHS = replace(_LLAMA.paths, query_norm="self_attn.q_norm", key_norm="self_attn.k_norm")

_FAMILIES = {
    (f"transformers.models.{name.lower()}.modeling_{name.lower()}", f"{name}Model"): family
    for name, family in {
        "GPT2": _GPT2,
        "Llama": _LLAMA,
        "Mistral": replace(_LLAMA, window_of=lambda config, *_: config.sliding_window),
        "Qwen2": replace(_LLAMA, window_of=_qwen_window),
        "Qwen3": replace(_LLAMA, window_of=_qwen_window, paths=_QWEN3_PATHS),
    }.items()
}
