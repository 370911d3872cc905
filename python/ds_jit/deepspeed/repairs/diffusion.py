"""Makes kernel injection into a diffusers pipeline work with no compiler and today's packages."""

import functools
import inspect
from types import ModuleType, SimpleNamespace
from typing import Any

from ds_jit._hook import patching
from ds_jit.deepspeed.accelerator import supported_accelerator


def attend_without_triton(layers: ModuleType) -> None:
    """DeepSpeed's kernel needs block pointers, which Triton has dropped."""

    def attend(query: Any, key: Any, value: Any, scale: float, *_: object) -> Any:
        from torch.nn.functional import scaled_dot_product_attention

        return scaled_dot_product_attention(query, key, value, scale=scale)

    def choose() -> patching.Substitute:
        if not supported_accelerator():
            return None
        return functools.partial(setattr, layers, "triton_flash_attn", lambda: attend)

    patching.intercept(layers, "load_triton_flash_attn", choose)


def keep_cross_attention_apart(policies: ModuleType) -> None:
    """DeepSpeed mistakes it for self-attention if the text is as wide as the image's channels.

    It then fuses the three weights, and multiplies by separate ones that it never filled in.
    """

    def revise(weights: tuple[Any, ...], /, self: Any, client_module: Any) -> tuple[Any, ...]:
        if not (getattr(client_module, "is_cross_attention", False) and supported_accelerator()):
            return weights
        separate = (client_module.to_q, client_module.to_k, client_module.to_v)
        return (*(linear.weight for linear in separate), *weights[-4:])

    patching.amend(policies.UNetPolicy, "attention", revise)


def pass_timestep_condition(wrappers: ModuleType) -> None:
    """DeepSpeed's wrapper takes it and drops it, which silently spoils a consistency model."""
    signature = inspect.signature(wrappers.DSUNet._forward)

    def choose(self: Any, /, *args: Any, **kwargs: Any) -> patching.Substitute:
        given = patching.arguments_of(signature, self, *args, **kwargs)
        if given is None or not supported_accelerator():
            return None
        given |= given.pop("kwargs", {})
        if given.get("timestep_cond") is None:
            return None
        # A graph would never renew these. A UNet that needs them raises, as it does without ds_jit.
        given.pop("added_cond_kwargs", None)
        sample, timestep = (given.pop(name) for name in list(given)[:2])
        return functools.partial(self.unet, sample, timestep, **given)

    patching.intercept(wrappers.DSUNet, "_forward", choose)


def accept_flat_text_encoder(wrappers: ModuleType) -> None:
    """DeepSpeed replaces a method, long unused, of a submodule that transformers 5 has dropped."""
    initialize = wrappers.DSClipEncoder.__init__

    def choose(self: Any, enc: Any, *args: Any, **kwargs: Any) -> patching.Substitute:
        def initialize_with_stand_in() -> None:
            enc.text_model = SimpleNamespace()
            try:
                initialize(self, enc, *args, **kwargs)
            finally:
                del enc.text_model

        is_flat = not hasattr(enc, "text_model")
        return initialize_with_stand_in if is_flat and supported_accelerator() else None

    patching.intercept(wrappers.DSClipEncoder, "__init__", choose)
