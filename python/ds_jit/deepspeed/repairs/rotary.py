"""Reads a model's rotary embedding from its configuration, in any release's spelling."""

from dataclasses import dataclass
from typing import Any

import torch

from ds_jit._errors import UnavailableError

_FIXED_TYPES = ("linear", "llama3", "proportional", "yarn")
_ROTATE_A_PART = ("phi", "phi3", "qwen")


@dataclass(frozen=True)
class Rotary:
    frequencies: torch.Tensor
    scale: float  # Of the rotated elements of both queries and keys.
    longest: int | None  # In a longer sequence, the frequencies depend on its length.


def settings_of(config: Any) -> dict[str, Any]:
    def first_of(*names: str, default: Any) -> Any:
        return next((value for name in names if (value := getattr(config, name, None))), default)

    given = first_of("rope_parameters", "rope_scaling", default={})
    return {
        "rope_type": given.get("type", "default"),
        "rope_theta": first_of("rope_theta", "rotary_emb_base", default=10_000),
        "partial_rotary_factor": first_of("partial_rotary_factor", "rotary_pct", default=1),
        **given,
    }


def differs_by_layer(config: Any) -> bool:
    return any(isinstance(value, dict) for value in settings_of(config).values())


def rotary_of(config: Any, head_size: int) -> Rotary:
    settings = settings_of(config)
    kind = settings["rope_type"]
    if kind == "default":
        part = settings["partial_rotary_factor"] if config.model_type in _ROTATE_A_PART else 1
        size = int(head_size * part)
        frequencies = 1 / settings["rope_theta"] ** (torch.arange(0, size, 2).float() / size)
        rescales = any(getattr(config, key, False) for key in ("use_dynamic_ntk", "use_logn_attn"))
        return Rotary(frequencies, 1, config.seq_length if rescales else None)

    if kind in _FIXED_TYPES:
        longest = None
    elif kind == "dynamic":
        longest = config.max_position_embeddings
    elif kind == "longrope":
        name = "original_max_position_embeddings"
        longest = settings.get(name) or getattr(config, name, config.max_position_embeddings)
    else:
        raise UnavailableError(f"ds_jit does not know rope_type={kind!r}; use transformers itself")
    from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

    frequencies, scale = ROPE_INIT_FUNCTIONS[kind](config, "cpu")
    return Rotary(frequencies.float(), scale, longest)
