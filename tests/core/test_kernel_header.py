"""What <ds_jit/kernel.h> gives a portable kernel: dtypes, maths, atomics and bounds checks."""

import math

import pytest
import torch

import ds_jit
from support import HEADER, kernel

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64]
UNARY = "sqrt rsqrt floor ceil trunc exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan"
UNARY = [*UNARY.split(), "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erf", "erfc", "abs"]
BINARY = ["pow", "fmin", "fmax", "fmod", "atan2", "hypot", "copysign"]


def generic(parameters, body, **options):
    return kernel(parameters, body, before="template <class T>", **options)


def random(size, dtype, device):
    return (torch.randn(size) if dtype in FLOATS else torch.randint(9, (size,))).to(device, dtype)


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS, ids=str)
def test_a_template_takes_its_type_from_the_tensors(device, dtype):
    parameters = "const int64_t* from, T a, ds_jit::span<const T> x, ds_jit::span<T> y"
    gather = generic(parameters, "y[i] += a * x[from[i]];")
    if dtype in INTEGERS:  # There is no floating-point tensor to go by.
        name = {torch.uint8: "uint8_t"}.get(dtype, f"int{dtype.itemsize * 8}_t")
        gather = gather._program.kernel(f"k<{name}>")
    x, y = random(1001, dtype, device), random(1001, dtype, device)
    order = torch.randperm(1001, device=device)
    expected = y.double() + 3 * x[order].double()
    gather[1001](order, 3, x, y)
    torch.testing.assert_close(y, expected.to(dtype))


def test_one_generic_kernel_serves_several_dtypes_and_checks_the_rest(device):
    copy = generic("const T* x, T* y", "y[i] = x[i];")
    for dtype in (torch.int16, torch.float64, torch.bool):
        x, y = random(5, dtype, device), torch.zeros(5, dtype=dtype, device=device)
        copy[5](x, y)
        assert torch.equal(x, y)
    with pytest.raises(TypeError, match=r"argument 2 of k<float> .* pass one of float32"):
        copy[5](x.float(), x.half())


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.uint8], ids=str)
@pytest.mark.parametrize("size", [2**20 - 1, 2**20, 2**20 + 1, 2**21 - 1, 2**21, 2**21 + 2047])
def test_batches_of_indices_cover_everything_once_and_respect_aliases(dtype, size):
    twice = generic("const T* x, ds_jit::span<T> y", "y[i] += x[i]; y[i] += x[i];")
    x, whole = (torch.randint(9, (size + n,), device="cuda").to(dtype) for n in (0, 2))
    expected = whole.clone()
    expected[1:-1] += 2 * x
    twice[size](x, whole[1:-1])
    assert torch.equal(whole, expected)
    expected = 4 * x
    twice[size](x, x)
    assert torch.equal(x, expected)


@pytest.mark.gpu
def test_more_than_2_to_the_32_indices():
    x = torch.zeros(2**32 + 77, dtype=torch.uint8, device="cuda")
    kernel("uint8_t* x", "x[i] += 1 + (i >> 32);")[x.numel()](x)
    assert x[: 2**32].eq(1).all()
    assert x[2**32 :].eq(2).all()


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_maths_functions_take_every_float_type(device, dtype):
    calls = [f"{name}(x[i])" for name in UNARY] + [f"{name}(x[i], y[i])" for name in BINARY]
    calls += ["min(x[i], y[i])", "max(x[i], y[i])", "fma(x[i], y[i], x[i])"]
    body = "".join(f"out[{row} * 999 + i] = {call};" for row, call in enumerate(calls))
    body += "static_assert(sizeof(exp(x[i])) == sizeof(ds_jit::compute_t<T>));"
    x, y = (2 * torch.randn(2, 999)).to(device, dtype)
    out = torch.zeros(len(calls), 999, dtype=torch.float64, device=device)
    generic("const T* x, const T* y, double* out", body)[999](x, y, out)

    x, y = x.double(), y.double()
    expected = [getattr(torch, name)(x) for name in UNARY]
    expected += [getattr(torch, name)(x, y) for name in [*BINARY, "minimum", "maximum"]]
    tolerance = 1e-14 if dtype == torch.float64 else 1e-6
    for call, actual, wanted in zip(calls, out, [*expected, x * y + x], strict=True):
        assert torch.allclose(actual, wanted, tolerance, tolerance / 10, equal_nan=True), call


def test_integer_maths_and_classification(device):
    values = "min(3, -2), max(i, int64_t{5}), abs(-7), isnan(NAN), isinf(-INFINITY), isfinite(1.0F)"
    body = f"auto put = [&](auto... value) {{ ((*out++ = value), ...); }}; put({values});"
    out = torch.zeros(6, dtype=torch.int64, device=device)
    kernel("int64_t* out", body)[1](out)
    assert out.tolist() == [-2, 5, 7, 1, 1, 1]


@pytest.mark.parametrize("name", ["exp", "log", "tanh", "erf"])
def test_the_vectorised_functions_are_good_to_two_ulp_everywhere(name):
    every_exponent = torch.arange(-(2**31), 2**31, 2039).to(torch.int32).view(torch.float32)
    special = torch.tensor([0.0, -0.0, math.inf, -math.inf, math.nan, 88.72, 88.73, -103.9, 1])
    x = torch.cat([every_exponent, 3 * torch.randn(10**6), special])
    y = torch.empty_like(x)
    kernel("const float* x, float* y", f"y[i] = {name}f(x[i]);")[len(x)](x, y)

    exact = getattr(torch, name)(x.double())
    rounded = exact.float()
    finite = rounded.isfinite()
    torch.testing.assert_close(y[~finite], rounded[~finite], equal_nan=True)
    ulp = torch.nextafter(rounded.abs(), torch.tensor(math.inf)) - rounded.abs()
    assert ((y - exact).abs() / ulp)[finite].max() <= 2
    assert torch.equal(y[x.isinf()].nan_to_num(), rounded[x.isinf()].nan_to_num())
    assert torch.equal(y.signbit()[finite], rounded.signbit()[finite])


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS, ids=str)
def test_atomic_add_loses_nothing_and_returns_the_old_value(device, dtype):
    bins, each = 1001, 100  # Small enough sums to be exact in every dtype.
    body = f"old[i] = ds_jit::atomic_add(&sums[i % {bins}], 1);"
    whole = torch.zeros(bins + 2, dtype=dtype, device=device)
    old = torch.empty(each, bins, dtype=dtype, device=device)
    generic("ds_jit::span<T> sums, T* old", body)[bins * each](whole[1:-1], old)
    assert whole.tolist() == [0, *[each] * bins, 0]
    assert old.double().sort(0).values.T.tolist() == [list(range(each))] * bins


def test_atomic_add_under_contention(device):
    total = torch.zeros(1, device=device)
    kernel("float* total", "ds_jit::atomic_add(total, 1);")[2**22](total)
    assert total.item() == 2**22


@pytest.mark.parametrize("shift", [-1, 1, 2**40])
def test_debug_turns_an_index_out_of_range_into_an_exception(device, shift):
    parameters = "ds_jit::span<const float> x, int64_t shift, ds_jit::span<float> y"
    k = kernel(parameters, "y[i + shift] = x[i];", debug=True)
    x, whole = torch.ones(100, device=device), torch.zeros(102, device=device)
    with pytest.raises(ds_jit.Error, match=r"k used index -?\d+ of argument 3, which has 100 el"):
        k[100](x, shift, whole[1:-1])
    assert whole[0] == whole[-1] == 0
    with pytest.raises(IndexError, match="index 0 of a span, which has 0"):
        k[1](None, 0, whole)
    k[100](x, 0, whole.zero_()[1:-1])
    assert whole.sum() == 100


@pytest.mark.gpu
def test_debug_in_a_plain_kernel_and_in_a_graph():
    source = f"{HEADER}__global__ void k(ds_jit::span<int> x) {{ x[threadIdx.x] += 1; }}"
    k, x = ds_jit.Program(source, debug=True).kernel("k"), torch.zeros(8, device="cuda").int()
    with pytest.raises(IndexError, match="index 8 of argument 1"):
        k[1, 9](x)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        k[1, 8](x)
    graph.replay()
    assert x.eq(2).all()
