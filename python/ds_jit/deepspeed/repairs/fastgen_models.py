"""Makes the second inference engine's models follow their configuration, as transformers does."""

import dataclasses
import functools
from types import ModuleType
from typing import TYPE_CHECKING, Any

import torch

from ds_jit._errors import UnavailableError
from ds_jit._hook import patching, skipped
from ds_jit._hook.skipped import MisfitError
from ds_jit.deepspeed.accelerator import supported_accelerator
from ds_jit.deepspeed.patches import PATCHES
from ds_jit.deepspeed.repairs import activations, fastgen_settings, rotary
from ds_jit.deepspeed.repairs.fastgen_attention import LayerKernels

_GATED = {"GELU": "GEGLU", "RELU": "ReGLU", "SILU": "SiGLU"}
_UNGATED_MODELS = ("falcon", "opt", "phi")
_QKV_IS_REGROUPED = "ds_jit_regrouped_qkv"  # A serialized engine has it in its configuration.

# The mixin's base is one of DeepSpeed's models, and is known only when an engine is built.
if TYPE_CHECKING:
    _Model = Any
else:
    _Model = object


def follow_configurations(module: ModuleType) -> None:
    base = module.DSTransformerModelBase

    def choose(self: Any, config: Any, *_: object, **__: object) -> None:
        if supported_accelerator() and hasattr(config, "model_type"):
            fastgen_settings.refuse_unsupported(config)
            self.__class__ = _configured(self.__class__)

    overrides = [name for name in vars(_AsConfigured) if not name.startswith("_")]
    if missing := [name for name in overrides if not hasattr(base, name)]:
        raise MisfitError(f"{base.__name__} has no {' or '.join(missing)}")
    patching.intercept(base, "__init__", choose)


@functools.cache
def _configured(model_class: type) -> type:
    return type(model_class.__name__, (_AsConfigured, model_class), {})


class _AsConfigured(_Model):  # type: ignore[misc]
    @property
    def activation_dtype(self) -> Any:
        """DeepSpeed runs every Qwen2 in fp16, where one that was trained in bf16 may overflow."""
        usual = super().activation_dtype
        is_qwen2 = self.config.model_type in ("qwen2", "qwen2_moe")
        return type(usual).bf16 if is_qwen2 and self.config.torch_dtype is torch.bfloat16 else usual

    @property
    def intermediate_dim(self) -> Any:
        return getattr(self.config, "ffn_hidden_size", None) or super().intermediate_dim

    @property
    def mlp_activation_fn(self) -> Any:
        from deepspeed.inference.v2.inference_utils import ActivationType

        if (name := activations.named_in(self.config)) is None:
            return super().mlp_activation_fn
        kernel = activations.KERNELS[name]
        return ActivationType[
            kernel if self.config.model_type in _UNGATED_MODELS else _GATED[kernel]
        ]

    @property
    def positional_embedding_config(self) -> Any:
        """LayerKernels rotates in place of the kernel that DeepSpeed makes from this."""
        from deepspeed.inference.v2.modules.configs import RotateHalfConfig

        return super().positional_embedding_config if self._rotary is None else RotateHalfConfig()

    def make_norm_layer(self) -> None:
        super().make_norm_layer()
        _set_epsilon(self.norm, fastgen_settings.epsilon_of(self.config))

    def make_unembedding_layer(self) -> None:
        super().make_unembedding_layer()
        _set_epsilon(self.unembed, fastgen_settings.epsilon_of(self.config))

    def transform_qkv_param(self, param: torch.Tensor) -> Any:
        if _has_qkv_by_head(self.config):
            setattr(self.config, _QKV_IS_REGROUPED, True)
            param = param.view(self.n_heads, 3, self.head_size, -1).transpose(0, 1).flatten(0, 2)
        return super().transform_qkv_param(param)

    def set_parameters(self, transformer: Any, non_transformer: Any, **others: Any) -> None:
        if (saved := non_transformer.word_emb.dtype) != self.activation_dtype.value:
            raise UnavailableError(
                f"this engine was serialized in {saved}, and its model needs "
                f"{self.activation_dtype.value}; build it from the model, and serialize it again"
            )
        if _has_qkv_by_head(self.config) and not hasattr(self.config, _QKV_IS_REGROUPED):
            raise UnavailableError(
                "this engine was serialized with its queries, keys and values in the wrong order; "
                "build it from the model, and serialize it again"
            )
        super().set_parameters(transformer, non_transformer, **others)

    def set_state_manager(self, state_manager: Any) -> None:
        super().set_state_manager(state_manager)
        caches = [state_manager.get_cache(index) for index in range(self.num_layers)]
        addresses = [cache.data_ptr() for cache in caches]
        layers = dict(zip(addresses, fastgen_settings.layers_of(self.config), strict=True))
        embedding = self._rotary and dataclasses.replace(
            self._rotary, frequencies=self._rotary.frequencies.to(caches[0].device)
        )
        kernels = LayerKernels(self.attn._config, layers, embedding)
        _replace(self.attn, "_attn_kernel", kernels.attend)
        if embedding:
            _replace(self.attn, "_kv_copy", kernels.append)

    @functools.cached_property
    def _rotary(self) -> rotary.Rotary | None:
        """Settings for each type of layer are left to DeepSpeed, which follows or refuses them."""
        rotates = self.positional_embedding_type.name == "rotate_half"
        is_ours = rotates and not rotary.differs_by_layer(self.config)
        return rotary.rotary_of(self.config, self.head_size) if is_ours else None


def longest_sequence_of(model: Any) -> int | None:
    """Beyond it, the model's positions end or its rotary embedding changes."""
    if not isinstance(model, _AsConfigured):
        return None
    if model.config.model_type == "opt":
        return int(model.config.max_position_embeddings)
    return model._rotary.longest if model._rotary else None


def _has_qkv_by_head(config: Any) -> bool:
    """Each head's queries, keys and values are then adjacent in the model's weights."""
    is_falcon = config.model_type == "falcon"
    return is_falcon and not (config.multi_query or config.new_decoder_architecture)


def _set_epsilon(module: torch.nn.Module, epsilon: float) -> None:
    kernels = [each for each in vars(module).values() if hasattr(each, "epsilon")]
    if not kernels:
        raise _misfit(f"{type(module).__name__} has no kernel with an epsilon")
    for kernel in kernels:
        kernel.epsilon = epsilon


def _replace(module: torch.nn.Module, name: str, kernel: object) -> None:
    if name not in vars(module):
        raise _misfit(f"{type(module).__name__} has no {name}")
    setattr(module, name, kernel)


def _misfit(cause: str) -> UnavailableError:
    (patch,) = (each for each in PATCHES if each.function.endswith(follow_configurations.__name__))
    return skipped.refusal(patch, cause)
