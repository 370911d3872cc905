"""Decides where one of DeepSpeed's builders gets its op from."""

import enum
from typing import Any, NamedTuple

from ds_jit import _core, _machine
from ds_jit.deepspeed.ops import own_sources, toolchain
from ds_jit.deepspeed.ops.known_ops import IGNORE_CUBLAS_ERRORS, NOT_PROVIDED

# The ops that DeepSpeed's own build runs on older GPUs than ds_jit's kernels do.
_LEAST_CAPABILITIES = {"evoformer_attn": (8, 0)}


class Route(enum.Enum):
    """In the order of preference, each with its words in `ds_report`."""

    OUR_KERNELS = "from ds_jit"
    THEIR_BUILD = "left to DeepSpeed's own build"
    THEIR_SOURCES = "DeepSpeed's sources, compiled by ds_jit"
    UNAVAILABLE = "unavailable"


class Decision(NamedTuple):
    route: Route
    reason: str | None = None  # Only if the op is unavailable.


def decide(builder: Any, accelerator: str, *, is_loading: bool = False) -> Decision:
    """Only a load may start CUDA, so only then can the GPU's age rule out ds_jit's kernels."""
    name = builder.name
    why_not_ours = why_not_provided(name, accelerator)
    if is_loading and not why_not_ours:
        why_not_ours = _why_gpu_is_too_old(name)
    if not why_not_ours:
        return Decision(Route.OUR_KERNELS)

    why_not_theirs = _why_not_left_to_deepspeed(builder, accelerator)
    if not why_not_theirs:
        return Decision(Route.THEIR_BUILD)

    if own_sources.is_tested(name, accelerator):
        # A load needs no forecast, since it raises with the real cause.
        why_not_ours = None if is_loading else _why_sources_cannot_load(builder)
        if not why_not_ours:
            return Decision(Route.THEIR_SOURCES)
    elif own_sources.is_unknown(name):
        # It is not claimed, since callers that ask first do not expect `load` to fail.
        why_not_ours = "ds_jit does not know it (`load` would try to compile its sources)"
    return Decision(Route.UNAVAILABLE, f"{why_not_ours}, and {why_not_theirs}")


def why_not_provided(name: str, accelerator: str) -> str | None:
    if name in NOT_PROVIDED:
        return f"ds_jit does not provide it, since {NOT_PROVIDED[name]}"
    if name not in _core.op_names():
        return "ds_jit has no kernels for it"
    backends = _machine.backends_of(name)
    if accelerator == "cpu" and "cpu" not in backends:
        return "ds_jit provides it only on a GPU"
    try:
        return _machine.why_no_code(name, accelerator if accelerator in backends else "cpu")
    except ValueError:  # A mistyped DS_JIT_ variable is no misfit. The op names it when it runs.
        return None


def _why_gpu_is_too_old(name: str) -> str | None:
    if name not in _LEAST_CAPABILITIES or _machine.why_no_gpu():
        return None
    import torch

    least, found = _LEAST_CAPABILITIES[name], torch.cuda.get_device_capability()
    if found >= least:
        return None
    return "ds_jit's kernels need compute capability {}.{}, not {}.{}".format(*least, *found)


def _why_not_left_to_deepspeed(builder: Any, accelerator: str) -> str | None:
    if builder.name in IGNORE_CUBLAS_ERRORS and accelerator == "cuda":
        return "DeepSpeed's own build would ignore cuBLAS's errors"
    return toolchain.why_deepspeed_cannot_load(builder, accelerator)


def _why_sources_cannot_load(builder: Any) -> str | None:
    try:
        return own_sources.why_cannot_load(builder)
    except ValueError:  # A mistyped DS_JIT_ variable, as above.
        return None
