"""torch's objects for the numbers of c10's enums, and for a TensorOptions."""

import functools
import struct
from typing import Any

import torch

_DTYPE_NAMES = (
    "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool "
    "qint8 quint8 qint32 bfloat16 quint4x2 quint2x4 bits1x8 bits2x4 bits4x2 bits8 bits16 "
    "float8_e5m2 float8_e4m3fn float8_e5m2fnuz float8_e4m3fnuz uint16 uint32 uint64"
)
UNDEFINED_DTYPE = 127

# None for a dtype that this torch lacks.
DTYPES = tuple(getattr(torch, name, None) for name in _DTYPE_NAMES.split())
LAYOUTS = (torch.strided, torch.sparse_coo)
MEMORY_FORMATS = (
    torch.contiguous_format,
    torch.preserve_format,
    torch.channels_last,
    torch.channels_last_3d,
)
_DEVICE_TYPES = {0: "cpu", 1: "cuda", 9: "meta"}


@functools.cache
def device_of(kind: int, index: int) -> torch.device:
    return torch.device(_DEVICE_TYPES[kind] + (f":{index}" if index >= 0 else ""))


def numbers_of_device(device: torch.device) -> tuple[int, int]:
    for number, name in _DEVICE_TYPES.items():
        if device.type == name:
            return number, -1 if device.index is None else device.index
    raise ValueError(f"ds_jit runs extensions on the CPU and on NVIDIA GPUs, not on {device}")


@functools.cache
def keywords_of(options: bytes | torch.dtype | torch.device | torch.layout) -> dict[str, Any]:
    """`options` is an abi::Options, or something that C++ converts to a TensorOptions."""
    if not isinstance(options, bytes):
        return {type(options).__name__: options}
    dtype, kind, index, layout, requires_grad, pinned, memory_format = struct.unpack("7b", options)
    given = {
        "dtype": dtype >= 0 and DTYPES[dtype],
        "device": kind >= 0 and device_of(kind, index),
        "layout": layout > 0 and LAYOUTS[layout],
        "requires_grad": requires_grad > 0,
        "pin_memory": pinned > 0,
        "memory_format": memory_format >= 0 and MEMORY_FORMATS[memory_format],
    }
    return {name: value for name, value in given.items() if value is not False}
