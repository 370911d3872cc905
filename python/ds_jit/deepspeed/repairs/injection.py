"""Decides who runs a model under kernel injection: ds_jit.inject, DeepSpeed's layers, or itself."""

import functools
import warnings
from types import ModuleType
from typing import Any

import torch

from ds_jit._errors import UnavailableError
from ds_jit._generation import inject
from ds_jit._hook import patching
from ds_jit.deepspeed import guarded
from ds_jit.deepspeed.accelerator import supported_accelerator
from ds_jit.deepspeed.patches import DIFFUSERS_INJECTION
from ds_jit.deepspeed.repairs.layer_fitness import why_layers_do_not_fit

_KEEPS_LAYERS = "_ds_jit_keeps_layers"


def choose_layers(module: ModuleType) -> None:
    def choose(self: Any, config: Any, *_: object, **__: object) -> patching.Substitute:
        if not (config.replace_with_kernel_inject and supported_accelerator()):
            return None
        model = self.module
        if not isinstance(model, torch.nn.Module):
            guarded.require(DIFFUSERS_INJECTION)
            return None
        if _suits_inject(model, config):
            vars(self)[_KEEPS_LAYERS] = True
            return functools.partial(inject, model)
        if (reason := why_layers_do_not_fit(model, config)) is None:
            return None
        if _loads_or_saves(config):
            raise UnavailableError(
                f"kernel injection cannot load or save this model, since {reason}"
            )
        _warn(model, reason, stacklevel=6)  # That frame is the caller of init_inference.
        vars(self)[_KEEPS_LAYERS] = True
        return functools.partial(_restore_bloom_s_mask, model)

    def choose_generate(self: Any, *args: object, **kwargs: object) -> patching.Substitute:
        """DeepSpeed's own refuses beams and long prompts, which only its layers cannot take."""
        keeps_layers = _KEEPS_LAYERS in vars(self)
        return functools.partial(self.module.generate, *args, **kwargs) if keeps_layers else None

    patching.intercept(module.InferenceEngine, "_apply_injection_policy", choose)
    patching.intercept(module.InferenceEngine, "_generate", choose_generate)


def choose_hybrid_layers(module: ModuleType) -> None:
    def revise(result: object, /, self: Any) -> object:
        from deepspeed.inference.config import DeepSpeedInferenceConfig

        is_injected = self.inference_policies and supported_accelerator()
        if is_injected and (
            reason := why_layers_do_not_fit(self.module, DeepSpeedInferenceConfig())
        ):
            _warn(self.module, reason, stacklevel=7)  # That frame is the caller of initialize.
            self.inference_policies.clear()
        return result

    patching.amend(module.DeepSpeedHybridEngine, "populate_all_inference_policies", revise)


def _suits_inject(model: torch.nn.Module, config: Any) -> bool:
    """DeepSpeed also shards, quantizes, loads and saves weights as it replaces layers."""
    from ds_jit._generation.forward import stacks_in

    return (
        bool(stacks_in(model))
        and config.tensor_parallel.tp_size == 1
        and config.dtype is not torch.int8
        and not _loads_or_saves(config)
    )


def _loads_or_saves(config: Any) -> bool:
    return config.checkpoint is not None or config.save_mp_checkpoint_path is not None


def _restore_bloom_s_mask(model: torch.nn.Module) -> None:
    """The engine has already replaced this method, for the sake of its own layers."""
    if hasattr(model, "transformer"):
        vars(model.transformer).pop("_prepare_attn_mask", None)


def _warn(model: torch.nn.Module, reason: str, stacklevel: int) -> None:
    name = type(model).__name__
    warnings.warn(
        f"kernel injection leaves this {name} uninjected, since {reason}", stacklevel=stacklevel
    )
