"""What at::Tensor needs that is no function of ATen."""

import ctypes
from types import SimpleNamespace
from typing import Any

import torch

from ds_jit.cpp_extension._enums import DTYPES, UNDEFINED_DTYPE, keywords_of, numbers_of_device


def facts_of(tensor: torch.Tensor) -> tuple[Any, ...]:
    """An abi::TensorFacts, for a tensor that DLPack does not describe."""
    is_strided = tensor.layout == torch.strided
    dtype = DTYPES.index(tensor.dtype) if tensor.dtype in DTYPES else UNDEFINED_DTYPE
    strides = tensor.stride() if is_strided else (0,) * tensor.dim()
    has_memory = is_strided and not tensor.is_meta and torch._C._has_storage(tensor)
    address = tensor.data_ptr() if has_memory else 0
    return address, tensor.shape, strides, dtype, numbers_of_device(tensor.device), is_strided


def suggest_memory_format(tensor: torch.Tensor) -> Any:
    from torch._prims_common import suggest_memory_format

    return suggest_memory_format(tensor)


def _as_index(indices: list[Any]) -> tuple[Any, ...]:
    return tuple(... if isinstance(each, str) else each for each in indices)


def index(tensor: torch.Tensor, indices: list[Any]) -> torch.Tensor:
    return tensor[_as_index(indices)]


def index_put(tensor: torch.Tensor, indices: list[Any], values: Any, accumulate: bool) -> None:
    if accumulate:
        tensor.index_put_(tuple(indices), values, accumulate=True)
    else:
        tensor[_as_index(indices)] = values


def tensor(values: Any, options: bytes) -> torch.Tensor:
    return torch.tensor(values, **keywords_of(options))


def from_blob(address: int, sizes: list[int], strides: list[int], options: bytes) -> torch.Tensor:
    keywords = keywords_of(options)
    if 0 in sizes:
        return torch.empty(sizes, **keywords)
    dtype = keywords.get("dtype", torch.get_default_dtype())
    elements = 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
    length = elements * dtype.itemsize
    if keywords.get("device", torch.device("cpu")).type == "cuda":
        interface = {"shape": (length,), "typestr": "|u1", "data": (address, False), "version": 2}
        raw = torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface))
    else:
        raw = torch.frombuffer((ctypes.c_char * length).from_address(address), dtype=torch.uint8)
    result = raw.view(dtype).as_strided(sizes, strides).detach()
    return result.requires_grad_(keywords.get("requires_grad", False))
