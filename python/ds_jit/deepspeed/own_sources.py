"""Builds an op that ds_jit has no kernels for from DeepSpeed's own sources, as an extension."""

import copy
from types import ModuleType
from typing import Any

from ds_jit._errors import UnavailableError

# The ops that the tests compare with nvcc's build of the same sources.
_TESTED = {"fused_glu", "inference_core_ops", "ragged_ops", "stochastic_transformer", "transformer"}

# DeepSpeed loads an op again for each layer that uses it, and reading the sources takes a while.
_loaded: dict[str, ModuleType] = {}

# DeepSpeed adds these once it has asked nvcc whether bfloat16 is there.
_BFLOAT16 = [
    "-DBF16_AVAILABLE",
    "-U__CUDA_NO_BFLOAT16_OPERATORS__",
    "-U__CUDA_NO_BFLOAT162_OPERATORS__",
    "-U__CUDA_NO_BFLOAT16_CONVERSIONS__",
]


def can_build(builder: Any, accelerator: str) -> bool:
    """Like DeepSpeed's own probe, this looks at the GPU only if CUDA has been started."""
    if accelerator != "cuda" or builder.name not in _TESTED:
        return False
    import torch

    has_started = torch.cuda.is_initialized()  # type: ignore[no-untyped-call]
    return not (has_started and _is_gpu_too_old(builder))


def load(builder: Any) -> ModuleType:
    from ds_jit import cpp_extension

    if _is_gpu_too_old(builder):
        raise UnavailableError(
            f"the {builder.name} op needs a GPU of compute capability "
            f"{builder.MIN_COMPUTE_CAPABILITY}.0 or later"
        )
    if builder.name not in _loaded:
        _loaded[builder.name] = cpp_extension.load(builder.name, **arguments_of(builder))
    return _loaded[builder.name]


def arguments_of(builder: Any) -> dict[str, Any]:
    """What the builder would give to torch's `load`."""
    builder = copy.copy(builder)
    builder.compute_capability_args = list  # It runs nvcc, and ds_jit chooses the target itself.
    return {
        "sources": [builder.deepspeed_src_path(path) for path in builder.sources() if path],
        "extra_include_paths": [builder.deepspeed_src_path(p) for p in builder.include_paths()],
        "extra_cflags": [*builder.cxx_args(), *_BFLOAT16],
        "extra_cuda_cflags": [*builder.nvcc_args(), *_BFLOAT16],
    }


def _is_gpu_too_old(builder: Any) -> bool:
    import torch

    least = getattr(builder, "MIN_COMPUTE_CAPABILITY", None) or 0
    return torch.cuda.is_available() and torch.cuda.get_device_capability()[0] < least
