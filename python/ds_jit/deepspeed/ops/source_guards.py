"""Guards the calls for which DeepSpeed's own sources give a wrong result without an error.

The guards are the same for ds_jit's build of those sources and for DeepSpeed's.
"""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor

from ds_jit import _core
from ds_jit._errors import UnavailableError
from ds_jit.deepspeed.ops import source_replacements as ours

Function = Callable[..., Any]

_IS_GUARDED = "_ds_jit_is_guarded"
_NORM_THREADS, _WIDEST_NORM = 256, 16384
_TENSORS_OF_A_LAYER = 14
_REMEDY = "if this DeepSpeed has changed it, upgrade ds-jit or use an older DeepSpeed"


class _Guard(NamedTuple):
    arguments: str  # A "T" for each tensor, and a "-" for anything else.
    call: Function  # It gets DeepSpeed's function, and then the arguments.
    # It gets the whole guard and the number of arguments, and gives a quicker form of that guard.
    with_shortcut: Callable[[Function, int], Function] = lambda whole, _: whole


def guard(name: str, op: ModuleType) -> ModuleType:
    """Changes the op in place, since DeepSpeed keeps the modules that it has built."""
    if name not in _GUARDS or vars(op).get(_IS_GUARDED):
        return op
    guards = _GUARDS[name]
    functions = {each for each, value in vars(op).items() if callable(value) and each[0] != "_"}
    for each in functions & guards.keys():
        whole = functools.partial(_call_if_it_fits, each, guards[each])
        wrap(op, each, guards[each].with_shortcut(whole, len(guards[each].arguments)))
    if missing := guards.keys() - functions:
        for each in functions - guards.keys() - _NEED_NO_GUARD:
            wrap(op, each, functools.partial(_refuse_renamed, each, missing))
    setattr(op, _IS_GUARDED, True)
    return op


def wrap(op: ModuleType, name: str, call: Function) -> None:
    """`call` gets the op's function, if it has one of that name, and then its arguments."""
    if function := getattr(op, name, None):
        setattr(op, name, functools.update_wrapper(functools.partial(call, function), function))


def _call_if_it_fits(
    name: str, guard: _Guard, function: Function, /, *arguments: Any, **keywords: Any
) -> Any:
    given = "".join(["T" if isinstance(each, Tensor) else "-" for each in arguments])
    if keywords or given != guard.arguments:
        raise TypeError(
            f"ds_jit can guard {name} against wrong results only with the arguments "
            f"({_describe(guard.arguments)}), not ({_describe(given, *keywords)}); {_REMEDY}"
        )
    # FastGen's weights are of a subclass, which would send each of their methods through Python.
    with torch._C.DisableTorchFunctionSubclass():
        return guard.call(function, *arguments)


def _describe(arguments: str, *keywords: str) -> str:
    return ", ".join([*("tensor" if each == "T" else "value" for each in arguments), *keywords])


def _refuse_renamed(name: str, missing: set[str], *_: object, **__: object) -> NoReturn:
    raise UnavailableError(
        f"ds_jit does not know {name}, which may be a new name for {' or '.join(sorted(missing))} "
        f"and would then give wrong results unguarded; {_REMEDY}"
    )


def _instead(replacement: Function) -> Function:
    return lambda _, *arguments: replacement(*arguments)


def _normalize(norm: Function, *arguments: Any) -> None:
    *tensors, epsilon = arguments
    output = tensors[0]
    ours.require_float(output)
    channels = output.shape[-1]
    # Between this and 256 there is no kernel, or one that shuffles with threads that do not exist.
    widest_narrow = 256 // output.element_size()
    if channels > _WIDEST_NORM or widest_narrow < channels <= 256:
        raise ValueError(
            f"DeepSpeed's norms cannot take rows of {channels} elements in {output.dtype}; they "
            f"take up to {widest_narrow}, or more than 256 and up to {_WIDEST_NORM}"
        )
    if not all(map(Tensor.is_contiguous, tensors)):
        raise ValueError("DeepSpeed's norms ignore strides; pass contiguous tensors")
    if not 0 < channels <= widest_narrow:
        norm(*arguments)
        return

    # Narrow rows share a block. Only if there is a single block may it have fewer rows than fit.
    packets = -(-channels * output.element_size() // 16)
    rows_in_block = _NORM_THREADS >> (packets - 1).bit_length()
    rows = output.numel() // channels
    whole = rows - rows % rows_in_block
    for part in (slice(0, whole), slice(whole, rows)):
        if part.start < part.stop:
            norm(*(_rows_of(tensor, part) for tensor in tensors), epsilon)


def _rows_of(tensor: Tensor, part: slice) -> Tensor:
    return tensor.view(-1, tensor.shape[-1])[part] if tensor.dim() > 1 else tensor


def _run_layer(dtype: torch.dtype, forward: Function, *arguments: Any) -> Any:
    if others := {each.dtype for each in arguments[1 : 1 + _TENSORS_OF_A_LAYER]} - {dtype}:
        raise TypeError(
            f"this DeepSpeedTransformerLayer is configured for {dtype}, and an input, mask or "
            f"weight is {others.pop()}; convert it, or change the configuration's fp16"
        )
    _, x, mask, weight, *_, is_training, norms_first, _, is_invertible, _ = arguments
    if x.shape[2:] != weight.shape[1:] or mask.numel() != x.shape[:2].numel():
        raise ValueError(
            f"the input has the shape {list(x.shape)} and the mask {list(mask.shape)}; give them "
            f"[batch, tokens, {weight.shape[-1]}] and [batch, 1, 1, tokens]"
        )
    if dtype is torch.float16 and is_training and is_invertible and not norms_first:
        raise ValueError(
            "DeepSpeed computes no gradients for the norms with fp16 and normalize_invertible, "
            "unless pre_layer_norm is set; turn normalize_invertible off"
        )
    return forward(*arguments)


_WIDE_NORM = functools.partial(_core.with_norm_shortcut, _NORM_THREADS + 1, _WIDEST_NORM)
_OF_A_LAYER = "-" + _TENSORS_OF_A_LAYER * "T" + "-----"
_LAYER = {
    "forward_fp32": _Guard(_OF_A_LAYER, functools.partial(_run_layer, torch.float32)),
    "forward_fp16": _Guard(_OF_A_LAYER, functools.partial(_run_layer, torch.float16)),
}
_GUARDS = {
    "inference_core_ops": {
        "layer_norm": _Guard("TTTT-", _normalize, _WIDE_NORM),
        "pre_layer_norm": _Guard("TTTTTT-", _normalize, _WIDE_NORM),
        "post_layer_norm": _Guard("TTTTT-", _normalize, _WIDE_NORM),
        "rms_norm": _Guard("TTT-", _normalize, _WIDE_NORM),
        "rms_pre_norm": _Guard("TTTTT-", _normalize, _WIDE_NORM),
        "blas_linear": _Guard("TTT", _instead(ours.blas_linear), _core.with_linear_shortcut),
        "blas_4d_matmul": _Guard("TTT", _instead(ours.blas_4d_matmul)),
    },
    "ragged_ops": {
        "allocate_fast_host_buffer": _Guard("T", _instead(ours.allocate_fast_host_buffer)),
        "allocate_view_on": _Guard("TT-", _instead(ours.allocate_view_on)),
        "allocate_view_like": _Guard("--TT-", _instead(ours.allocate_view_like)),
    },
    "transformer": _LAYER,
    "stochastic_transformer": _LAYER,
}
# The other functions of those ops.
_NEED_NO_GUARD = {
    *("bias_activation", "gated_activation", "create_handle"),
    *("cuda_wf6af16_linear", "preprocess_weight"),
    *("create_transformer_layer_fp32", "create_transformer_layer_fp16"),
    *("backward_fp32", "backward_fp16"),
}
