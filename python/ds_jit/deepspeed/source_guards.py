"""Guards the calls for which DeepSpeed's own sources give a wrong result without an error."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

Function = Callable[..., Any]

_FLOATS = (torch.float32, torch.float16, torch.bfloat16)
_NORM_THREADS, _WIDEST_NORM = 256, 16384


def guard(name: str, op: ModuleType) -> ModuleType:
    for function_name, call in _GUARDS.get(name, {}).items():
        wrap(op, function_name, call)
    return op


def wrap(op: ModuleType, name: str, call: Function) -> None:
    """`call` gets the op's function, and then its arguments."""
    if function := getattr(op, name, None):  # Some releases lack one.
        setattr(op, name, functools.update_wrapper(functools.partial(call, function), function))


def _require_float(output: torch.Tensor) -> None:
    if output.dtype not in _FLOATS:
        raise TypeError(f"the output is {output.dtype}; use float32, float16 or bfloat16")


def _normalize(norm: Function, output: torch.Tensor, *rest: Any) -> None:
    _require_float(output)
    channels = output.shape[-1]
    # Between this and 256 there is no kernel, or one that shuffles with threads that do not exist.
    widest_narrow = 256 // output.element_size()
    if channels > _WIDEST_NORM or widest_narrow < channels <= 256:
        raise ValueError(
            f"DeepSpeed's norms cannot take rows of {channels} elements in {output.dtype}; they "
            f"take up to {widest_narrow}, or more than 256 and up to {_WIDEST_NORM}"
        )
    if not 0 < channels <= widest_narrow:
        norm(output, *rest)
        return

    # Narrow rows share a block. Only if there is a single block may it have fewer rows than fit.
    packets = -(-channels * output.element_size() // 16)
    rows_in_block = _NORM_THREADS >> (packets - 1).bit_length()
    rows = output.numel() // channels
    whole = rows - rows % rows_in_block
    for part in (slice(0, whole), slice(whole, rows)):
        if part.start < part.stop:
            norm(*(_rows_of(each, part) for each in (output, *rest)))


def _rows_of(argument: Any, part: slice) -> Any:
    has_rows = isinstance(argument, torch.Tensor) and argument.dim() > 1
    return argument.view(-1, argument.shape[-1])[part] if has_rows else argument


def _multiply(product: Function, output: torch.Tensor, *factors: torch.Tensor) -> None:
    """DeepSpeed's cuBLAS handle stays on the default stream, while its kernels follow torch's."""
    _require_float(output)
    if not output.is_cuda or not torch._C._cuda_getCurrentRawStream(output.get_device()):
        product(output, *factors)
        return
    current = torch.cuda.current_stream(output.device)
    default = torch.cuda.default_stream(output.device)
    default.wait_stream(current)
    product(output, *factors)
    current.wait_stream(default)


def _multiply_stacks(product: Function, output: torch.Tensor, *factors: torch.Tensor) -> None:
    if any(factor.shape[-1] != output.shape[-1] for factor in factors):
        raise ValueError("DeepSpeed's blas_4d_matmul takes only square weights; use torch.matmul")
    _multiply(product, output, *factors)


def _run_layer(dtype: torch.dtype, forward: Function, *arguments: Any) -> Any:
    if others := {each.dtype for each in arguments if isinstance(each, torch.Tensor)} - {dtype}:
        raise TypeError(
            f"this DeepSpeedTransformerLayer is configured for {dtype}, and an input, mask or "
            f"weight is {others.pop()}; convert it, or change the configuration's fp16"
        )
    is_training, norms_first, _, is_invertible, _ = arguments[-5:]
    if dtype is torch.float16 and is_training and is_invertible and not norms_first:
        raise ValueError(
            "DeepSpeed computes no gradients for the norms with fp16 and normalize_invertible, "
            "unless pre_layer_norm is set; turn normalize_invertible off"
        )
    return forward(*arguments)


_NORMS = ("layer_norm", "pre_layer_norm", "post_layer_norm", "rms_norm", "rms_pre_norm")
_LAYER: dict[str, Function] = {
    "forward_fp32": functools.partial(_run_layer, torch.float32),
    "forward_fp16": functools.partial(_run_layer, torch.float16),
}
_GUARDS: dict[str, dict[str, Function]] = {
    "inference_core_ops": {
        **dict.fromkeys(_NORMS, _normalize),
        "blas_linear": _multiply,
        "blas_4d_matmul": _multiply_stacks,
    },
    "transformer": _LAYER,
    "stochastic_transformer": _LAYER,
}
