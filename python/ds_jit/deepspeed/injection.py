"""Sends kernel injection to ds_jit.inject, and looks after the cases that stay with DeepSpeed."""

import functools
import sys
import warnings
from types import ModuleType
from typing import Any

from ds_jit._inject import inject
from ds_jit.deepspeed import patching
from ds_jit.deepspeed.accelerator import supported_accelerator
from ds_jit.deepspeed.conflicts import describe_conflict, injection_conflicts

_IS_OURS = "_ds_jit_injected"


def inject_known_models(module: ModuleType) -> None:
    def choose_layers(self: Any, config: Any, *_: object, **__: object) -> patching.Substitute:
        if not config.replace_with_kernel_inject:
            return None
        if supported_accelerator() and _suits_inject(self.module, config):
            vars(self)[_IS_OURS] = True
            return functools.partial(inject, self.module)
        _warn_about_versions(self.module)
        return None

    def choose_generate(self: Any, *args: object, **kwargs: object) -> patching.Substitute:
        """DeepSpeed's own refuses beams and long prompts, which only its layers cannot take."""
        is_ours = _IS_OURS in vars(self)
        return functools.partial(self.module.generate, *args, **kwargs) if is_ours else None

    patching.intercept(module.InferenceEngine, "_apply_injection_policy", choose_layers)
    patching.intercept(module.InferenceEngine, "_generate", choose_generate)


def _suits_inject(model: Any, config: Any) -> bool:
    """DeepSpeed also shards, quantizes, loads and saves weights as it replaces layers."""
    import torch

    from ds_jit._generation.forward import stacks_in

    return (
        isinstance(model, torch.nn.Module)
        and bool(stacks_in(model))
        and config.tensor_parallel.tp_size == 1
        and config.dtype is not torch.int8
        and config.checkpoint is None
        and config.save_mp_checkpoint_path is None
    )


def _warn_about_versions(model: object) -> None:
    if model_type := getattr(getattr(model, "config", None), "model_type", ""):
        versions = {name: _version_of(name) for name in ("deepspeed", "transformers")}
        for conflict in injection_conflicts(versions, model_type):
            # The sixth frame is the caller of init_inference.
            warnings.warn(describe_conflict(conflict), stacklevel=6)


def _version_of(package: str) -> str | None:
    return getattr(sys.modules.get(package), "__version__", None)


def add_attention_once(residual_add: ModuleType) -> None:
    """`rms_mlp_gemm` adds attention's output to the residual, and from 0.15.2 Python does again."""

    def choose(
        self: Any, hidden_state: Any, residual: Any, *_: object, **kwargs: object
    ) -> patching.Substitute:
        if self.config.norm_type.name != "RMSNorm" or kwargs.get("final_bias", self) is not None:
            return None
        add = self.inference_module._vector_add
        return functools.partial(add, residual, hidden_state, 1 / self.config.mp_size)

    if supported_accelerator() == "cuda":
        patching.intercept(residual_add.ResidualAddOp, "forward", choose)
