"""Mends and warns about kernel injection, where the fault is in DeepSpeed's Python."""

import functools
import sys
import warnings
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from ds_jit.deepspeed import patching
from ds_jit.deepspeed.accelerator import supported_accelerator
from ds_jit.deepspeed.conflicts import is_within

# By model type: the first transformers that works, the first that no longer does, and one to name.
_TRANSFORMERS = {
    "bloom": ("0", "4.44", "4.43.4"),
    "gpt_neox": ("0", "4.45", "4.44.2"),
    "llama": ("4.48", "4.53", "4.51.3"),
    "opt": ("0", "4.49", "4.48.3"),
}
_FOR_OTHERS = ("0", "4.52", "4.51.3")

# Earlier ones read an attribute that transformers 4.48 dropped.
_FIRST_DEEPSPEED_FOR_LLAMA = "0.17.3"


def warn_about_versions(module: ModuleType) -> None:
    def warn(self: object, model: object, config: Any, *_: object, **__: object) -> None:
        model_type = getattr(getattr(model, "config", None), "model_type", "")
        if config.replace_with_kernel_inject and model_type:
            for problem in _problems(model_type):
                warnings.warn(problem, stacklevel=4)  # That is the caller of init_inference.

    patching.intercept(module.InferenceEngine, "__init__", warn)


def _problems(model_type: str) -> Iterator[str]:
    transformers, deepspeed = _version_of("transformers"), _version_of("deepspeed")
    first, end, working = _TRANSFORMERS.get(model_type, _FOR_OTHERS)
    if transformers and not is_within(transformers, first, end):
        yield (
            f"with transformers {transformers}, DeepSpeed's kernel injection for {model_type} may "
            "fail, do nothing, or silently drop the padding mask; run "
            f"`pip install transformers=={working}`"
        )
    if model_type == "llama" and is_within(deepspeed, "0", _FIRST_DEEPSPEED_FOR_LLAMA):
        yield (
            f"kernel injection for llama needs DeepSpeed {_FIRST_DEEPSPEED_FOR_LLAMA} or later, "
            f"and this is {deepspeed}; run `ds-jit install-deepspeed`"
        )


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
