"""Fixes, or warns about, the faults of kernel injection that are in DeepSpeed's Python."""

import functools
import sys
import warnings
from types import ModuleType
from typing import Any

from ds_jit.deepspeed import patching
from ds_jit.deepspeed.accelerator import supported_accelerator
from ds_jit.deepspeed.conflicts import describe_conflict, injection_conflicts


def warn_about_versions(module: ModuleType) -> None:
    def warn(self: object, model: object, config: Any, *_: object, **__: object) -> None:
        model_type = getattr(getattr(model, "config", None), "model_type", "")
        if config.replace_with_kernel_inject and model_type:
            versions = {name: _version_of(name) for name in ("deepspeed", "transformers")}
            for conflict in injection_conflicts(versions, model_type):
                # The fourth frame is the caller of init_inference.
                warnings.warn(describe_conflict(conflict), stacklevel=4)

    patching.intercept(module.InferenceEngine, "__init__", warn)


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
