"""What at::Tensor needs that is no operator."""

import ctypes
import functools
from types import SimpleNamespace
from typing import Any

import torch

Axes = tuple[int, ...]

_WORD = 8
_INLINE_RANK = 5  # Up to this rank, a TensorImpl holds its sizes and strides itself.


def _words(address: int, count: int) -> Axes:
    return tuple((ctypes.c_int64 * count).from_address(address))


@functools.cache
def _offset_of_axes() -> int | None:
    """Where a TensorImpl has its rank, which its sizes and strides follow."""
    with torch._C._DisableTorchDispatch():
        probe = torch.empty(3, 5, 7, 11, 13, device="meta")
    wanted = (_INLINE_RANK, *probe.shape, *probe.stride())
    for offset in range(0, 12 * _WORD, _WORD):
        if _words(probe._cdata + offset, len(wanted)) == wanted:
            return offset
    return None


@functools.cache
def _kept_forever(values: Axes) -> "ctypes.Array[ctypes.c_int64]":
    return (ctypes.c_int64 * max(len(values), 1))(*values)


def _addresses_of_axes(tensor: torch.Tensor, sizes: Axes, strides: Axes) -> tuple[int, int]:
    """The tensor's own, so that they last as long as it does, unless it computes its axes."""
    rank, offset = len(sizes), _offset_of_axes()
    if offset is not None and _words(tensor._cdata + offset, 1) == (rank,):
        first = tensor._cdata + offset + _WORD
        if rank > _INLINE_RANK:
            (first,) = _words(first, 1)
        second = first + max(rank, _INLINE_RANK) * _WORD
        if (_words(first, rank), _words(second, rank)) == (sizes, strides):
            return first, second
    return ctypes.addressof(_kept_forever(sizes)), ctypes.addressof(_kept_forever(strides))


def facts_of(tensor: torch.Tensor) -> tuple[Any, ...]:
    """An abi::TensorFacts. A size that torch is tracing becomes a constant of the trace."""
    sizes = strides = offset = 0
    if not tensor.is_nested:
        shape = tuple(map(int, tensor.shape))
        if tensor.layout in (torch.strided, torch.sparse_coo):
            sizes, strides = _addresses_of_axes(tensor, shape, tuple(map(int, tensor.stride())))
            offset = int(tensor.storage_offset())
        else:
            sizes = ctypes.addressof(_kept_forever(shape))
    place = tensor.dtype, tensor.layout, str(tensor.device)
    return sizes, strides, tensor.dim(), int(tensor.numel()), offset, *place


def has_storage(tensor: torch.Tensor | None) -> bool:
    return tensor is not None and torch._C._has_storage(tensor)


def address_of(tensor: torch.Tensor) -> int:
    if not has_storage(tensor):
        raise RuntimeError("Cannot access data pointer of Tensor that doesn't have storage")
    return 0 if tensor.untyped_storage().device.type == "meta" else tensor.data_ptr()


def is_contiguous(tensor: torch.Tensor, memory_format: torch.memory_format) -> bool:
    return tensor.is_contiguous(memory_format=memory_format)


def set_data(tensor: torch.Tensor, data: torch.Tensor) -> None:
    tensor.data = data


def _bytes_at(address: int, length: int, device: torch.device, owner: object) -> torch.Tensor:
    if device.type == "cpu":
        memory = (ctypes.c_char * length).from_address(address)
        memory.owner = owner  # type: ignore[attr-defined]
        return torch.frombuffer(memory, dtype=torch.uint8)
    interface = {"shape": (length,), "typestr": "|u1", "data": (address, False), "version": 2}
    holder = SimpleNamespace(__cuda_array_interface__=interface, owner=owner)
    raw = torch.as_tensor(holder, device=device)
    if raw.data_ptr() != address:
        raise ValueError(f"the memory that from_blob was given is not on {device}")
    return raw


def from_blob(
    address: int,
    sizes: Axes,
    strides: list[int],
    offset: int,
    dtype: torch.dtype,
    device: torch.device,
    owner: object,
) -> torch.Tensor:
    """`owner` lives as long as the result's storage."""
    if 0 in sizes or device.type == "meta":
        return torch.empty_strided(sizes, strides, dtype=dtype, device=device)
    last = offset + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
    raw = _bytes_at(address, (last + 1) * dtype.itemsize, device, owner)
    return raw.new_empty(0, dtype=dtype).set_(raw.untyped_storage(), offset, sizes, strides)
