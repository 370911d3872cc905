"""Does with torch what some functions of DeepSpeed's sources do without checking anything."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ds_jit._errors import Error

_LINEAR_SHAPES = "[..., out], [..., in] and [out, in]"


def blas_linear(output: Tensor, hidden_states: Tensor, weights: Tensor) -> None:
    """The output may have spare columns, as that of Qwen2-MoE's gate does."""
    _require_one_kind(output, hidden_states, weights)
    if weights.dim() != 2 or 0 in (output.dim(), hidden_states.dim()):
        raise _misshapen(_LINEAR_SHAPES, output, hidden_states, weights)
    *output_rows, room = output.shape
    *rows, given = hidden_states.shape
    outputs, inputs = weights.shape
    if given != inputs or room < outputs or math.prod(rows) != math.prod(output_rows):
        raise _misshapen(_LINEAR_SHAPES, output, hidden_states, weights)
    _multiply_into(output[..., :outputs], hidden_states, weights.t())


def blas_4d_matmul(output: Tensor, hidden_states: Tensor, weights: Tensor) -> None:
    """For weights that are not square, DeepSpeed's code and its comments disagree on the axes."""
    _require_one_kind(output, hidden_states, weights)
    if output.dim() < 3 or hidden_states.shape != output.shape or not _is_square(weights, output):
        raise _misshapen(
            "[..., rows, n], [..., rows, n] and [..., n, n], since it takes only square weights",
            *(output, hidden_states, weights),
        )
    _multiply_into(output, hidden_states, weights.mT)


def _is_square(weights: Tensor, output: Tensor) -> bool:
    *stack, _, size = output.shape
    return weights.shape == (*stack, size, size)


def _multiply_into(output: Tensor, left: Tensor, right: Tensor) -> None:
    with torch.autocast(output.device.type, enabled=False):
        output.copy_((left.detach() @ right.detach()).reshape(output.shape))


def _require_one_kind(output: Tensor, *factors: Tensor) -> None:
    require_float(output)
    dtype, device = output.dtype, output.device
    for factor in factors:
        if factor.dtype != dtype:
            raise TypeError(f"a factor is {factor.dtype}; convert it to the output's {dtype}")
        if factor.device != device:
            raise ValueError(f"a factor is on {factor.device}; move it to {device}")


def require_float(output: Tensor) -> None:
    if output.dtype not in (torch.float32, torch.float16, torch.bfloat16):
        raise TypeError(f"the output is {output.dtype}; use float32, float16 or bfloat16")


def _misshapen(wanted: str, *tensors: Tensor) -> ValueError:
    found = "{}, {} and {}".format(*(list(tensor.shape) for tensor in tensors))
    return ValueError(f"the output, input and weights have the shapes {found}; give {wanted}")


def allocate_fast_host_buffer(mirror: Tensor) -> Tensor:
    try:
        return torch.empty(mirror.shape, dtype=mirror.dtype, device="cpu", pin_memory=True)
    except RuntimeError as error:
        raise Error(
            f"cannot pin {mirror.nbytes} bytes of host memory ({error}); free some, or lower "
            "max_tracked_sequences, max_context or max_ragged_batch_size"
        ) from error


def allocate_view_on(tensor: Tensor, buffer: Tensor, offset: int) -> Tensor:
    return allocate_view_like(tensor.shape, tensor.stride(), tensor, buffer, offset)


def allocate_view_like(
    shape: Sequence[int], strides: Sequence[int], example: Tensor, buffer: Tensor, offset: int
) -> Tensor:
    """The view shares the buffer's storage, and so keeps it alive."""
    if len(shape) != len(strides) or min((*shape, *strides), default=0) < 0:
        raise ValueError(
            f"the view has the shape {list(shape)} and the strides {list(strides)}; give each axis "
            "a size and a stride of 0 or more"
        )
    storage, size = buffer.untyped_storage(), example.element_size()
    base = int(buffer.storage_offset()) * buffer.element_size()
    if not buffer.is_contiguous() or base + buffer.nbytes > storage.nbytes():
        raise ValueError("the buffer is strided, or its storage was freed; pass a contiguous one")
    last = sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
    end = offset + (0 if 0 in shape else (last + 1) * size)
    if offset < 0 or end > buffer.nbytes:
        raise ValueError(
            f"the view would take bytes {offset} to {end} of a buffer of {buffer.nbytes}; use a "
            "larger buffer, or for a saved model the metadata that was saved with it"
        )
    if (base + offset) % size:
        raise ValueError(f"the offset {offset} does not align {example.dtype}; pad it to {size}")
    view = buffer.new_empty(0, dtype=example.dtype)
    return view.set_(storage, (base + offset) // size, shape, strides)
