"""Checks the ops that have no kernels."""

import tempfile
from pathlib import Path

import torch

import ds_jit


def check(op: str, device: str, _function: str, _names: list[str]) -> None:
    module = ds_jit.load(op)
    data = torch.randn(300_001, device=device)
    if op == "utils":
        result = module.cast_to_byte_tensor(data).view(torch.float32)
    elif op == "pin_memory":
        handle = module.pin_handle()
        result = handle.new_cpu_locked_tensor(len(data), data).copy_(data)
        assert handle.is_pinned(result[1:]), "a slice of a locked tensor is not pinned"
        handle.free_cpu_locked_tensor(result)
    else:
        handle = module.gds_handle() if op == "gds" else module.aio_handle()
        result = torch.zeros_like(data)
        with tempfile.TemporaryDirectory() as folder:
            handle.sync_pwrite(data, Path(folder, "data"))
            handle.sync_pread(result, Path(folder, "data"))
    assert torch.equal(result, data), "the bytes changed"
