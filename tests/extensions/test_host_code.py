"""What an extension's host code can do.

`make test-apps` also runs this file with EXTENSION_BUILDER=torch, so that all it asserts is known
to hold for torch's own build too.
"""

import gc
import math
import os
import sys
import threading
import weakref
from pathlib import Path

import pytest
import torch
from torch.nn import functional
from torch.utils import cpp_extension as torchs

from ds_jit import cpp_extension

SOURCES = Path(__file__).with_name("sources")
IS_TORCHS = os.environ.get("EXTENSION_BUILDER") == "torch"
DTYPES = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
DTYPES += [torch.float16, torch.bfloat16, torch.float32, torch.float64]

pytestmark = pytest.mark.xdist_group("host_code")


@pytest.fixture(scope="module")
def m():
    load = torchs.load if IS_TORCHS else cpp_extension.load
    sources = [str(SOURCES / "tensors.cpp"), str(SOURCES / "bindings.cpp")]
    return load("host_code", sources, extra_cflags=["-O2 -D ANSWER=42", "-fopenmp", "-Wall"])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("count", [0, 1, 63, 64, 65, 1000])
def test_dispatch_and_parallel_for_cover_every_element(m, dtype, count):
    x = (torch.rand(count + 1) * 30).to(dtype)[1:]
    assert torch.equal(m.scaled(x, 3), x * 3 + 1)


def test_accessors_follow_strides(m):
    x = torch.randn(50, 7).t()[::2]
    assert m.total(x) == pytest.approx(x.double().sum().item(), rel=1e-12)
    assert m.total(torch.empty(0, 3)) == 0


def test_threads_of_parallel_for_may_call_torch_and_throw(m):
    x = torch.randn(200, 5)
    torch.testing.assert_close(m.row_norms(x), x.norm(dim=1))
    x[150, 2] = math.nan
    with pytest.raises(ValueError, match="row 150 has a NaN"):
        m.row_norms(x)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(()),
        lambda: torch.ones(2, 0, 3),
        lambda: torch.ones(4, 1, 6)[1:, :, ::2],
        lambda: torch.ones(5).as_strided((1, 2, 1), (99, 1, 7)),
        lambda: torch.ones(3).expand(2, 3),
        lambda: torch.ones(2, 3, 4, 5).contiguous(memory_format=torch.channels_last),
        lambda: torch.nn.Parameter(torch.ones(2, dtype=torch.bfloat16)),
        lambda: torch.ones(2, dtype=torch.bool),
        lambda: torch.ones(2, dtype=torch.complex64),
        lambda: torch.ones(2, 3, device="meta").t(),
    ],
)
def test_a_tensor_describes_itself_as_in_python(m, make):
    x = make()
    assert m.facts(x) == (
        list(x.shape),
        list(x.stride()),
        x.numel(),
        x.dtype,
        x.device,
        x.is_contiguous(),
        x.is_contiguous(memory_format=torch.channels_last),
        x.is_floating_point(),
        x.element_size(),
        x.storage_offset(),
        x.requires_grad,
    )


def expected_of_aten(a, b):
    largest, where = a.max(1)
    changed = 0.5 * a + 2 * a
    changed[0, 1:] = 7
    changed[1] += 2
    return [
        *(a + 2 * b - 1, 1 / (a * a + 1), (a > 0) & (b < a), -a.abs().pow(3)),
        *(torch.cat([a, b], 1).view(2, -1), torch.stack(a.chunk(2, 1))),
        *(a.sum(), a.sum(1), a.sum((0, 1), True), a.sum(dtype=torch.float64)),
        *(a.mean(-1, True).expand_as(a), a.std(0), a.std(False), a.var(1, False, True)),
        *(a.var(0), torch.ones(3, 4), a.norm(), a.norm(2, 1), a.softmax(1)),
        *(a.clamp(max=0.25), largest, where, a.max(), torch.minimum(a, b)),
        *(a.topk(2, 1, False)[0], a.sort(1, True)[1], a @ b.t(), changed.t()),
        torch.full((4, 1), 3, dtype=torch.float64),
        torch.zeros((), dtype=torch.int32),
        torch.ones(3, dtype=torch.int8),
        torch.arange(1, 7, 2, dtype=torch.float64),
        *(torch.zeros_like(a, dtype=torch.int64), torch.ones_like(a, dtype=torch.float16)),
        *(torch.zeros(2, 0), torch.tensor([1.5, 2.5]), a.bfloat16(), a.double(), a.double()),
        *(a.t().contiguous(), a.t().reshape(-1)[1:9:2], a[:, 1:3].flatten(), a[..., ::2, None]),
        *(a[where % 2], a.masked_fill(a < 0, 0), torch.maximum(a, b)),
        *(torch.div(a, b, rounding_mode="floor"), functional.gelu(a, approximate="tanh")),
        *(a @ b.t(), functional.layer_norm(a, (4,))),
        functional.conv2d(a.view(1, 1, 3, 4), b.view(1, 1, 3, 4), padding=1),
    ]


def test_aten_functions_take_the_arguments_that_they_take_in_cxx(m):
    a, b = torch.randn(2, 3, 4)
    torch.testing.assert_close(m.aten(a, b), expected_of_aten(a, b))


def test_autograd_sees_aten_calls_unless_a_guard_hides_them(m):
    x = torch.ones(2, requires_grad=True)
    assert not m.without_gradient(x).requires_grad
    assert torch.is_grad_enabled()
    getattr(torch.ops, m.__name__).inferred(x, [2, 1], True)[0].sum().backward()
    assert x.grad.tolist() == [-1, -1]


def test_from_blob_shares_memory_and_memory_formats_are_kept(m):
    x = torch.arange(6.0)
    view = m.over_memory(x)
    x[2] = -1
    assert view.tolist() == [[1, 3], [-1, 4]]
    image = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    assert m.channels_last(image).stride() == image.stride()


def test_sizes_outlive_the_variable_while_a_view_holds_the_tensor(m):
    assert m.reshaped_and_back(torch.ones(2, 3)).shape == (2, 3)


def test_16_bit_arithmetic_rounds_as_c10_does(m):
    h, g = torch.tensor(1.2345).half(), torch.tensor(2.3456).bfloat16()
    half, bfloat = torch.finfo(torch.float16), torch.finfo(torch.bfloat16)
    values = [h * h, h + 3, h.float() / 0.3, g * g - g, g.double() * 0.1, h + h * h]
    limits = [half.max, half.eps, bfloat.min, bfloat.tiny, bfloat.eps]
    assert m.half_arithmetic(1.2345, 2.3456) == [*map(float, values), *limits]


def test_named_default_and_keyword_only_arguments(m):
    assert m.rounded(2.5) == 2
    assert m.rounded(2.5, m.Mode.CEILING) == 3
    assert m.rounded(limit=1, mode=m.Mode.CEILING, value=7) == 1
    assert "Rounds." in m.rounded.__doc__
    assert (m.__doc__, m.ANSWER) == ("An extension for the tests", 42)
    assert m.other_mode(m.Mode.FLOOR) == m.Mode.CEILING
    assert (m.Mode.CEILING.name, int(m.Mode.CEILING)) == ("CEILING", 4)


@pytest.mark.parametrize(
    ("arguments", "keywords"),
    [
        ((), {}),
        (("2.5",), {}),
        ((2.5, 3), {}),
        ((2.5,), {"value": 1}),
        ((2.5,), {"limit": 1.5}),
        ((2.5,), {"limit": 2**31}),
        ((2.5,), {"unknown": 1}),
        ((2.5, None, 1), {}),
    ],
)
def test_arguments_that_do_not_fit_are_a_type_error(m, arguments, keywords):
    with pytest.raises(TypeError, match=r"rounded\(\): incompatible function arguments"):
        m.rounded(*arguments, **keywords)


def test_an_exact_overload_comes_before_a_converting_one(m):
    given = [1, 1.0, 1000, torch.ones(1), [(1, "a")]]
    assert [m.kind(each) for each in given] == ["small", "real", "real", "tensor", "pairs"]


def test_values_cross_in_both_directions(m):
    assert m.unsigned(2**64 - 1) == 2**64 - 1
    with pytest.raises(TypeError):
        m.unsigned(-1)
    assert m.inverted({"é": 1}) == {1: ("é", True)}
    assert m.call_back(lambda number: [number], 1) == [2]
    assert m.undefined() is None


def test_a_tensor_that_is_kept_sees_later_changes(m):
    x = torch.ones(2, 3)
    assert m.remember(x) == [2, 3]
    x.t_()
    assert m.remember(None) == [3, 2]


@pytest.mark.parametrize(
    ("how", "error", "message"),
    [
        ("check", RuntimeError, "rank 1 of Float"),
        ("runtime", RuntimeError, "thrown 1.500000"),
        ("argument", ValueError, "bad"),
        ("range", IndexError, "vector"),
        ("torch", RuntimeError, "invalid for input of size 3"),
        ("dispatch", RuntimeError, "\"counting\" not implemented for 'Float'"),
    ],
)
def test_an_exception_unwinds_into_python_and_leaks_no_tensor(m, how, error, message):
    x = torch.ones(3)
    alive, destroyed = weakref.ref(x), m.destroyed()
    with pytest.raises(error, match=message):
        m.fail(x, how)
    assert m.destroyed() == destroyed + 1
    del x
    gc.collect()
    assert alive() is None


def test_an_extension_may_catch(m):
    hows = ["check", "torch", "argument", "none"]
    assert [m.caught(torch.ones(3), how) for how in hows] == ["c10", "c10", "logic", "nothing"]
    with pytest.raises(ZeroDivisionError):
        m.call_back(lambda number: 1 / number, -1)


def test_misusing_a_tensor_raises(m):
    with pytest.raises(RuntimeError, match=r"x of shape \[3, 2\] must be contiguous"):
        m.scaled(torch.ones(2, 3).t(), 1)
    with pytest.raises(IndexError, match=r"range of \[-2, 1\], but got 2"):
        m.size(torch.ones(2, 3), 2)
    with pytest.raises(RuntimeError, match="expected scalar type Float but found Double"):
        m.first_float(torch.ones(1, dtype=torch.float64))
    with pytest.raises(RuntimeError):
        m.first_float(torch.ones(1).to_sparse())


def test_atens_checks_and_its_context(m, request):
    x = torch.ones(3)
    assert m.checked(x, x) is False
    for a, b in [(x[None], x[None]), (x, x.double()), (x, x[:1].expand(3)), (x, x[1:])]:
        with pytest.raises(RuntimeError, match=r"argument #[12] '[ab]'"):
            m.checked(a, b)
    request.addfinalizer(lambda: torch.use_deterministic_algorithms(False))
    torch.use_deterministic_algorithms(True)
    with pytest.raises(RuntimeError, match=r"checked .* deterministic"):
        m.checked(x, x)


def test_calls_keep_no_reference(m):
    a, b = torch.randn(2, 3, 4)
    before = sys.getrefcount(a)
    results = weakref.WeakSet(m.aten(a, b)[:1])
    assert (sys.getrefcount(a), len(results)) == (before, 0)


def test_the_standard_library_works_from_several_threads(m):
    results = []
    threads = [
        threading.Thread(target=lambda: results.append(m.standard_library(["b", "a", "b"])))
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == 4 * ["a=0.333 b=0.667 1.23e+03|-5000000000|1.20097|1791095845"]


@pytest.mark.linux
def test_streams_reach_the_terminal(m, capfd):
    m.greet("you")
    assert capfd.readouterr() == ("hello you 1.5\n", "you!\n")


def test_torch_library_registers_operators(m):
    ops, x = getattr(torch.ops, m.__name__), torch.zeros(2)
    assert ops.shifted(x).tolist() == [1.5, 1.5]
    assert ops.shifted(x, also=x + 1, by=2).tolist() == [3, 3]
    assert torch.ops.host_code_older.inferred(x, [1, 2], False)[1] == 2
    schema = "(Tensor _0, int[] _1, bool _2) -> (Tensor"
    assert schema in str(ops.inferred.default._schema)
