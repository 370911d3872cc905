"""The kernels' own 16-bit conversions, on every value and every tie."""

import pytest
import torch

import ds_jit

CONVERT = ds_jit.Program("""
#include <ds_jit/kernel.h>
template <class From, class To>
DS_JIT_KERNEL convert(int64_t i, const From* from, To* to) { to[i] = from[i]; }
""")
TYPES = [(torch.float16, "ds_jit::half"), (torch.bfloat16, "ds_jit::bfloat16")]


def every_value(dtype, device):
    return torch.arange(-(2**15), 2**15, device=device).short().view(dtype)


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)
    numbers = ~expected.isnan()
    assert torch.equal(actual[numbers].signbit(), expected[numbers].signbit())


@pytest.mark.parametrize(("dtype", "name"), TYPES)
def test_widening(device, dtype, name):
    values = every_value(dtype, device)
    wide = torch.empty(len(values), device=device)
    CONVERT.kernel(f"convert<{name}, float>")[len(values)](values, wide)
    assert_same(wide, values.float())


@pytest.mark.parametrize(("dtype", "name"), TYPES)
def test_rounding(device, dtype, name):
    exact = every_value(dtype, device).double()
    ties = ((exact[:-1] + exact[1:]) / 2).float()
    overflow = torch.tensor([65520.0, -65520.0, 3.3961775e38], device=device)
    centres = torch.cat([exact.float(), ties, overflow]).view(torch.int32)
    random = torch.randint(-(2**31), 2**31, (200_000,), device=device).int()
    values = torch.cat([centres - 1, centres, centres + 1, random]).view(torch.float32)
    narrow = torch.empty(len(values), dtype=dtype, device=device)
    CONVERT.kernel(f"convert<float, {name}>")[len(values)](values, narrow)
    assert_same(narrow, values.to(dtype))
