"""The cases of the storage ops, which have no kernels."""

import os
import tempfile
from pathlib import Path

import torch
from torch import Tensor

from ds_jit._check.case import Case, Cases, Op, case_of
from ds_jit._check.comparison import assert_equal

_BYTES = 1_200_004  # This is more than one block, and ends partway through a page.


def _tensor_of(content: bytes, device: str) -> Tensor:
    return torch.frombuffer(bytearray(content), dtype=torch.uint8).to(device)


def _write(op: Op, device: str, handle: str) -> None:
    content = os.urandom(_BYTES)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data")
        getattr(op, handle)().sync_pwrite(_tensor_of(content, device), path)
        if not path.exists() or path.read_bytes() != content:
            raise AssertionError("the file does not hold the tensor's bytes")


def _read(op: Op, device: str, handle: str) -> None:
    content, tensor = os.urandom(_BYTES), torch.zeros(_BYTES, dtype=torch.uint8, device=device)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data")
        path.write_bytes(content)
        getattr(op, handle)().sync_pread(tensor, path)
    assert_equal(tensor, _tensor_of(content, device))


def _lock_memory(op: Op, device: str) -> None:
    handle, data = op.pin_handle(), torch.randn(_BYTES // 4, device=device)
    locked = handle.new_cpu_locked_tensor(len(data), data).copy_(data)
    answers = [handle.is_pinned(locked[1:]), handle.is_pinned(data)]
    handle.free_cpu_locked_tensor(locked)
    if [*answers, handle.is_pinned(locked)] != [True, False, False]:
        raise AssertionError("a locked tensor must be pinned until it is freed, and no other")


def _cast_to_bytes(op: Op, device: str) -> None:
    data = torch.randn(_BYTES // 4, device=device)
    expected = data.clone().view(torch.uint8)
    assert_equal(op.cast_to_byte_tensor(data), expected)


def _transfers(device: str, handle: str) -> list[Case]:
    return [case_of(function, device, handle) for function in (_write, _read)]


CASES: dict[str, Cases] = {
    "async_io": lambda device: _transfers(device, "aio_handle"),
    "gds": lambda device: _transfers(device, "gds_handle"),
    "pin_memory": lambda device: [case_of(_lock_memory, device)],
    "utils": lambda device: [case_of(_cast_to_bytes, device)],
}
