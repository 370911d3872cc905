"""Code that compiles for float compiles for the 16-bit types, and on both devices."""

import math

import pytest
import torch

import ds_jit
from support import HEADER, SUPPORT, kernel, python

FLOATS = [torch.float16, torch.bfloat16, torch.float32]
LEAKY = "x[i] > 0 ? x[i] : 0.25f * x[i]"


def generic(body, before="", **options):
    return kernel("T* x", body, before=f"{before}\ntemplate <class T>", **options)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    ("body", "options"),
    [
        (f"x[i] = {LEAKY};", {}),
        ("T y = x[i] <= 0\n ? x[i] / 4\n : x[i];\n x[i] = y;", {}),
        ("x[i] = x[i] > 0 ? x[i] : x[i] == 0 ? 0 : (i < 0 ? 1.0 : x[i]) / 4;", {}),
        (f"T* p = i < 0 ? 0 : x; /* ? */ p[i] = ':' ? {LEAKY} : 1'0; // :\n", {}),
        ("x[i] = F(x[i]);", {"before": "#define F(v) \\\n (v > 0 ? v : v / 4)\n\n\n"}),
        ("x[i] = Y;", {"defines": {"Y": LEAKY}}),
        (
            "x[i] = leaky(x, i);",
            {
                "before": '#include "leaky.h"',
                "headers": {
                    "leaky.h": f"template <class T> T leaky(T* x, int i) {{ return {LEAKY}; }}"
                },
            },
        ),
    ],
    ids=["plain", "three lines", "nested", "among others", "macro", "define", "header"],
)
def test_a_conditional_may_mix_16_bits_with_other_numbers(body, options, dtype, device):
    x = torch.randn(100).to(device, dtype)
    expected = torch.nn.functional.leaky_relu(x, 0.25)
    k = generic(body, **options)
    k[100](x)
    assert torch.equal(x, expected)
    if dtype == torch.float16:
        assert k._program.kernel("k", dtypes=[dtype]).compile(arch="8.0")[0]["target"] == "sm_80"


def test_another_error_is_shown_in_the_author_s_own_text():
    with pytest.raises(ds_jit.CompileError, match="no member named 'nothing'") as caught:
        generic(f"x[i] = {LEAKY};\nx[i].nothing();")[1](torch.ones(1).half())
    assert "widen" not in str(caught.value)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_constants_increments_and_conversions(dtype, device):
    body = """constexpr T kStep = 0.5, kTiny = 6e-8F;
        static_assert(kStep * 2 == 1 && kTiny > 0);
        ds_jit::half a = x[i]++;
        ds_jit::bfloat16 b = a;
        a = b;
        --x[i] += kStep * a;"""
    x = torch.arange(8).to(device, dtype)
    generic(body)[8](x)
    assert x.tolist() == [1.5 * n for n in range(8)]


@pytest.mark.parametrize("dtype", [*FLOATS, torch.float64, torch.int8, torch.uint8, torch.int64])
def test_numeric_limits(dtype, device):
    body = """using L = std::numeric_limits<T>;
        constexpr T all[]{L::lowest(), L::max(), L::epsilon(), L::min(),
                          L::infinity(), L::quiet_NaN()};
        x[i] = all[i];"""
    x = torch.zeros(6, dtype=dtype, device=device)
    generic(body, before="#include <limits>")[6](x)
    if dtype.is_floating_point:
        info = torch.finfo(dtype)
        assert x[:5].tolist() == [info.min, info.max, info.eps, info.tiny, math.inf]
        assert x[5].isnan()
    else:
        info = torch.iinfo(dtype)
        assert x.tolist() == [info.min, info.max, 0, info.min, 0, 0]


@pytest.mark.parametrize("dtype", [*FLOATS, torch.float64], ids=str)
def test_lgamma(dtype, device):
    x = torch.rand(100).mul(20).add(0.1).to(device, dtype)
    expected = x.double().lgamma().to(dtype)
    generic("x[i] = std::lgamma(x[i]);", before="#include <cmath>")[100](x)
    torch.testing.assert_close(x, expected)


@pytest.mark.parametrize("dtype", [*FLOATS, torch.float64, torch.int8, torch.uint8, torch.int64])
def test_atomic_min_and_max(dtype, device):
    body = "ds_jit::atomic_min(&low[i % 7], x[i]), ds_jit::atomic_max(&high[i % 7], x[i]);"
    k = kernel("const T* x, T* low, T* high", body, before="template <class T>")
    x = torch.randn(20_000, 7).mul(25).to(device, dtype)
    low, high = x[0].clone(), x[0].clone()
    expected = x.amin(0), x.amax(0)
    if dtype.is_floating_point:
        x[0] = low[0] = high[1] = math.nan
        expected = x.nan_to_num(0).amin(0), x.nan_to_num(0).amax(0)
    k[x.numel()](x, low, high)
    assert (low.tolist(), high.tolist()) == tuple(each.tolist() for each in expected)


def test_printf(device):
    body = r'printf("%d %u %lld %.2f %5.1e %s %c%%\n", -1, ~0U, i - 9, x[i], 1e3, "text", 65);'
    script = f"""
        import torch
        from support import kernel
        x = torch.full((1,), 1.5, device={device!r}).bfloat16()
        kernel("ds_jit::bfloat16* x", {body!r}, before="#include <cstdio>\\n")[1](x)
        x.cpu()"""
    assert python(script, cwd=SUPPORT).stdout == "-1 4294967295 -9 1.50 1.0e+03 text A%\n"


def test_printf_with_too_few_values_warns():
    script = """from support import kernel; kernel("int n", 'printf("%d %s", n);')[1](1)"""
    assert 'cannot print "%d %s"' in python(script, cwd=SUPPORT).stderr


def test_a_program_may_define_the_names_that_the_header_adds():
    own = "float lgamma(float) { return 1; } int printf(const char*) { return 2; } int view, team;"
    x = torch.zeros(1)
    source = (
        f'{HEADER}{own} DS_JIT_KERNEL k(int64_t i, float* x) {{ *x = lgamma(*x) + printf(""); }}'
    )
    ds_jit.Program(source, options=["-DN=1", "-DM=2", "-Dn=3"]).kernel("k")[1](x)
    assert x.item() == 3
