"""Launches a Triton kernel on the stand-in driver, and prints what arrived there."""

import ctypes
import json
import sys
from types import SimpleNamespace

if "--late" in sys.argv:
    import triton

if "--no-import" not in sys.argv:
    import ds_jit

import torch
import triton
import triton.language as tl
from triton.backends import backends


@triton.jit
def fill(out, count):
    at = tl.program_id(0) * 16 + tl.arange(0, 16)
    tl.store(out + at, 1.0, at < count)


libcuda, seen = ctypes.CDLL("libcuda.so.1"), (ctypes.c_int64 * 3)()
libcuda.cuInit(0)
libcuda.stand_in_record_launches(seen)

driver = backends["nvidia"].driver()
driver.get_current_device = lambda: 0
driver.get_current_stream = lambda _: 0
driver.get_device_capability = lambda _: (8, 6)
triton.runtime.driver.set_active(driver)
fill[(3,)](SimpleNamespace(data_ptr=lambda: 1 << 40, dtype=torch.float32), 37)

import ds_jit  # noqa: E402

print(json.dumps({"seen": list(seen), **ds_jit.stats()}))
