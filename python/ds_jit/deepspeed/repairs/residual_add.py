"""`rms_mlp_gemm` adds attention's output to the residual, and from 0.15.2 Python does so again."""

import functools
import inspect
from types import ModuleType
from typing import Any

from ds_jit._hook import patching
from ds_jit._hook.skipped import MisfitError
from ds_jit.deepspeed.accelerator import supported_accelerator


def add_attention_once(module: ModuleType) -> None:
    names = list(inspect.signature(module.ResidualAddOp.forward).parameters)[3:]

    def choose(
        self: Any, hidden_state: Any, residual: Any, *args: object, **kwargs: object
    ) -> patching.Substitute:
        if self.config.norm_type.name != "RMSNorm":
            return None
        given = {**dict(zip(names, args, strict=False)), **kwargs}
        if given.get("final_bias") is not None:
            return None
        add = self.inference_module._vector_add
        return functools.partial(add, residual, hidden_state, 1 / self.config.mp_size)

    if "final_bias" not in names:
        raise MisfitError("forward takes no final_bias")
    if supported_accelerator() == "cuda":
        patching.intercept(module.ResidualAddOp, "forward", choose)
