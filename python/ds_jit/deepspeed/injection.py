"""Mends and warns about kernel injection, where the fault is in DeepSpeed's Python."""

import functools
import sys
import warnings
from types import ModuleType
from typing import Any

from ds_jit.deepspeed.accelerator import supported_accelerator
from ds_jit.deepspeed.conflicts import is_within

# By DeepSpeed's container: the model, the newest transformers that works, and the first that fails.
_TRANSFORMERS = {
    "DS_GPT2Container": ("GPT-2", "4.51.3", "4.52"),
}
_FOR_OTHERS = ("this model", "4.51.3", "4.52")


def warn_about_transformers(containers: ModuleType) -> None:
    base = containers.BaseTransformerContainer
    construct = base.__init__

    @functools.wraps(construct)
    def warn_and_construct(container: object, *args: Any, **kwargs: Any) -> None:
        version = getattr(sys.modules.get("transformers"), "__version__", None)
        _warn_once(type(container).__name__, version)
        construct(container, *args, **kwargs)

    base.__init__ = warn_and_construct


@functools.cache
def _warn_once(container: str, version: str | None) -> None:
    model, working, failing = _TRANSFORMERS.get(container, _FOR_OTHERS)
    if is_within(version, failing, "1000"):
        warnings.warn(
            f"DeepSpeed's kernel injection does not work for {model} with transformers {version}: "
            "it fails, or silently drops the padding mask or the token positions; run "
            f"`pip install transformers=={working}`",
            stacklevel=1,
        )


def add_attention_once(residual_add: ModuleType) -> None:
    """`rms_mlp_gemm` adds attention's output to the residual, and from 0.15.2 Python does again."""
    forward = residual_add.ResidualAddOp.forward

    @functools.wraps(forward)
    def mended(op: Any, hidden_state: Any, residual: Any, *args: Any, **kwargs: Any) -> Any:
        if op.config.norm_type.name == "RMSNorm" and kwargs.get("final_bias", op) is None:
            return op.inference_module._vector_add(residual, hidden_state, 1 / op.config.mp_size)
        return forward(op, hidden_state, residual, *args, **kwargs)

    if supported_accelerator() == "cuda":
        residual_add.ResidualAddOp.forward = mended
