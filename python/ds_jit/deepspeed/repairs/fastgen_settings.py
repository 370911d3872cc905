"""Reads the settings of a model that the second inference engine would otherwise ignore."""

from dataclasses import dataclass
from typing import Any

from ds_jit._errors import UnavailableError
from ds_jit.deepspeed.repairs import activations

# The engine's models compute only these values.
_ASSUMED_BY_MODEL: dict[str, dict[str, object]] = {
    "falcon": {"alibi": False, "parallel_attn": True},
    "opt": {"do_layer_norm_before": True, "tie_word_embeddings": True},
}
_SLIDE_IN_EVERY_LAYER = ("mistral", "mixtral", "phi3")
_NEVER_SLIDE = ("falcon", "llama", "opt", "phi", "qwen")  # transformers ignores a window in these.
_EPSILON_NAMES = {
    "falcon": "layer_norm_epsilon",
    "phi": "layer_norm_eps",
    "qwen": "layer_norm_epsilon",
}


@dataclass(frozen=True)
class Layer:
    window: int  # 0 if a token sees all earlier ones.
    rotates: bool


def refuse_unsupported(config: Any) -> None:
    assumed = {
        "is_causal": True,
        "head_dim": config.hidden_size // config.num_attention_heads,
        **_ASSUMED_BY_MODEL.get(config.model_type, {}),
    }
    for name, value in assumed.items():
        if (given := getattr(config, name, None)) not in (None, value):
            raise _refusal(f"{name}={given!r}")
    if (activation := activations.named_in(config)) not in (None, *activations.KERNELS):
        raise _refusal(f"the activation {activation}")


def epsilon_of(config: Any) -> float:
    name = _EPSILON_NAMES.get(config.model_type, "rms_norm_eps")
    return float(getattr(config, name, 1e-5))


def layers_of(config: Any) -> list[Layer]:
    window = getattr(config, "sliding_window", None) or 0
    rotates_only_sliding = window and config.model_type.startswith("exaone4")
    return [
        Layer(window if slides else 0, slides or not rotates_only_sliding)
        for slides in (_slides(config, index) for index in range(config.num_hidden_layers))
    ]


def _slides(config: Any, index: int) -> bool:
    if config.model_type in _SLIDE_IN_EVERY_LAYER:
        return True
    if config.model_type in _NEVER_SLIDE or not getattr(config, "sliding_window", None):
        return False
    if types := getattr(config, "layer_types", None):
        if types[index] not in ("full_attention", "sliding_attention"):
            raise _refusal(f"a layer of {types[index]}")
        return bool(types[index] == "sliding_attention")
    return bool(config.use_sliding_window and index >= config.max_window_layers)


def _refusal(setting: str) -> UnavailableError:
    return UnavailableError(
        f"the second inference engine cannot run a model with {setting}; use transformers itself"
    )
