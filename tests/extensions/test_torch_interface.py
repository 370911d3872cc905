"""ATen, c10 and the rest of torch's C++ interface.

`make test-apps` also runs this file with EXTENSION_BUILDER=torch, so that all it asserts is known
to hold for torch's own build too.
"""

import gc
import os
import random
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close
from torch.utils import cpp_extension as torchs

import aten_calls
from ds_jit import cpp_extension

SOURCES = Path(__file__).with_name("sources")
IS_TORCHS = os.environ.get("EXTENSION_BUILDER") == "torch"
GOES_THROUGH_PYTHON = (
    os.name == "nt" or "_DS_JIT_OLD_TORCH" in os.environ or torch.__version__ < (2, 10)
)

pytestmark = pytest.mark.xdist_group("torch_interface")
only_ours = pytest.mark.skipif(IS_TORCHS, reason="it is about ds_jit's own parts")


@pytest.fixture(scope="module")
def m():
    load = torchs.load if IS_TORCHS else cpp_extension.load
    sources = [str(SOURCES / f"torch_{name}.cpp") for name in ("interface", "stable")]
    return load("torch_interface", sources)


@pytest.fixture
def x():
    return torch.arange(6.0).view(2, 3)


def assert_same(found, expected):
    assert_close(found, expected, rtol=0, atol=0, check_stride=True)


@only_ours
def test_a_seeded_part_of_aten_agrees_with_torch_ops():
    calls = random.Random(0).sample(aten_calls.all_calls(), len(aten_calls.all_calls()))
    # One call for each type of parameter and of result, and then any.
    kinds = {str(each.type): call for call in calls for each in call.parameters}
    kinds |= {str([each.type for each in call.function.func.returns]): call for call in calls}
    calls = [*kinds.values(), *calls[:100]]
    ours = cpp_extension.load_inline("some_aten_calls", aten_calls.source_of(calls))

    def oracle(number, arguments):
        return calls[number].through_torch_ops(arguments)

    satisfied, differences = aten_calls.compare(calls, ours.call, oracle, seeds=4)
    assert not differences
    assert len(satisfied) > 80


@pytest.mark.older_release
@pytest.mark.skipif(IS_TORCHS or GOES_THROUGH_PYTHON, reason="this run is that of the other route")
def test_all_of_this_holds_where_operators_go_through_python():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    run = subprocess.run(
        command, env={**os.environ, "_DS_JIT_OLD_TORCH": "1"}, capture_output=True, check=False
    )
    assert run.returncode == 0, run.stdout.decode()


@only_ours
def test_an_older_torch_serves_what_it_has_and_names_what_it_lacks(x):
    from ds_jit.cpp_extension._torch import find_operator

    with pytest.raises(
        RuntimeError, match=r"aten::absent\.out, which torch .* lacks; torch 2\.16 has"
    ):
        find_operator("absent.out", "self", 1)
    with_a_newer_parameter = find_operator("neg", "self twice=False", 1)
    assert_same(with_a_newer_parameter((x, False)), -x)
    with pytest.raises(RuntimeError, match="the parameter twice of aten::neg"):
        with_a_newer_parameter((x, True))
    assert_same(find_operator("add.Tensor", "self other", 1)((x, x)), 2 * x)


def test_literals_keep_their_types_and_ignore_the_default_device(m):
    with torch.device("meta"):
        made = m.literals()
    assert_same(
        made,
        [
            torch.tensor([16777217.0], dtype=torch.float64),
            *(torch.tensor(each, dtype=torch.int32) for each in ([1, 2], [5])),
            torch.tensor([1, 2], dtype=torch.uint8),
            *(torch.tensor([[1, 2], [3, 4]]), torch.tensor(1.5), torch.zeros(2), torch.zeros(3)),
        ],
    )
    assert made[6].requires_grad


def test_cxx_chooses_the_overload_and_converts_the_arguments(m, x):
    written = torch.tensor([[3.0, 4, 5], [0, 0, 0]])
    expected = [x.where(x > 1, -x), x[:1], torch.zeros(3, 2), x, x[:, 1:], x[[1, 0], 1:, None]]
    assert_close(m.conversions(x), [*expected, written, x * 1j, x.repeat(100, 1)])


def test_functional_gives_what_pythons_does(m, x):
    image, f = x.view(1, 1, 2, 3), functional
    expected = [f.pad(x, (1, 0), value=7), x.softmax(1), f.normalize(x), f.relu(x - 2)]
    expected += [f.layer_norm(x, (3,)), f.interpolate(image, scale_factor=2.0)]
    expected += [f.conv2d(image, image, padding=1), x.square().sum(), torch.fft.rfft(x), x.erf()]
    assert_close(m.functional(x), expected)


def test_types_print_as_in_libtorch(m, x):
    assert m.texts(x) == [
        "[2, 1, 2, 3, 4, 5, 6]",
        "float long int c10::Half",
        "Float Strided cuda:1 2.5",
        "TensorOptions(dtype=float, device=cpu, layout=Strided, requires_grad=false (default), "
        "pinned_memory=false (default), memory_format=Contiguous)",
        "CPUCPUFloatTypeCPUFloatType",
        "Half 2 3",
        "0[0]0UNKNOWN_SCALAR",
    ]


@pytest.mark.parametrize("dtype", [torch.complex64, torch.float8_e4m3fn, torch.bfloat16])
def test_dispatch_covers_complex_and_small_floats(m, dtype):
    one = torch.tensor([1.5]).to(dtype)
    m.double_in_place(one)
    assert one.item() == 3
    with pytest.raises(NotImplementedError, match="not implemented for 'Long'"):
        m.double_in_place(torch.tensor([1]))


def test_a_subclasss_torch_function_is_not_called(m, x):
    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(cls, *_, **__):
            raise AssertionError

    assert type(m.twice(x.as_subclass(Watched))) is torch.Tensor


def test_a_dispatch_mode_sees_the_calls_and_its_error_arrives(m, x):
    from torch.utils._python_dispatch import TorchDispatchMode

    class Refusing(TorchDispatchMode):
        def __torch_dispatch__(self, operator, *_, **__):
            raise KeyError(str(operator))

    with Refusing(), pytest.raises(KeyError, match=r"aten\.mul"):
        m.twice(x)


@pytest.mark.parametrize("shape", [(4000, 2), (2,) * 12, (1,) * 20 + (2,)])
def test_sizes_last_as_long_as_the_tensor(m, shape):
    assert m.sizes_after_many_tensors(torch.ones(shape)) == list(shape)


def test_identity_shape_and_storage_are_those_of_torchs_tensor(m, x):
    assert m.are_same(x, x)
    assert not m.are_same(x, x.view(2, 3))
    assert m.shape(x) == (2, 3)
    assert m.shape(x.to_sparse()) == (2, 3)
    assert m.storage(x[1], x) == (24, True)
    assert m.storage(x.clone(), x) == (24, False)
    assert m.resized(x.clone()) in (16, 20)  # C++ may take either operand first.


def test_torchs_errors_keep_their_classes(m, x):
    assert "index 99 out of range" in m.caught(x)
    with pytest.raises(RuntimeError, match=r"a == b \(1 vs\. 2\)\. they differ"):
        m.check_equal(1, 2)


def test_from_blob_calls_its_deleter_with_the_last_view(m):
    before, view = m.releases(), m.over_own_memory()[1:]
    gc.collect()
    assert (view.tolist(), m.releases()) == ([2], before)
    del view
    assert m.releases() == before + 1


def test_generators_are_torchs(m):
    expected = torch.rand(2, generator=torch.Generator().manual_seed(3))
    generator = torch.Generator().manual_seed(3)
    assert_same(m.draws(generator), [expected] * 3)
    assert not torch.equal(torch.rand(2, generator=generator), expected)


def test_inference_mode_lasts_for_its_scope(m, x):
    assert m.in_inference_mode(x).is_inference()
    assert not torch.is_inference_mode_enabled()


def test_no_other_thread_enters_in_the_middle_of_a_call(m):
    square, results = torch.ones(100, 100), {}

    def work(value):
        results[value] = {m.with_static_state(value, square) for _ in range(50)}

    threads = [threading.Thread(target=work, args=(each,), daemon=True) for each in (1, 2, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    assert results == {1: {1}, 2: {2}, 3: {3}}


@pytest.mark.skipif(GOES_THROUGH_PYTHON, reason="torch.ops drops the GIL")
def test_no_other_thread_runs_python_in_the_middle_of_a_call(m):
    counter, done = [], threading.Event()

    def count():
        while not done.wait(0.0001):
            counter.append(None)

    thread = threading.Thread(target=count)
    thread.start()
    try:
        assert m.count_while(counter, torch.ones(300, 300)) == 0
    finally:
        done.set()
        thread.join()


@pytest.mark.parametrize("has_weight", [False, True])
def test_a_function_has_the_gradients_that_it_defines(m, x, has_weight):
    x = x.double().requires_grad_()
    weight = torch.rand_like(x, requires_grad=True) if has_weight else None
    assert torch.autograd.gradcheck(lambda a, b: m.scaled(a, 3, b)[0], (x, weight))
    assert torch.autograd.gradgradcheck(lambda a, b: m.scaled(a, 3, b)[0], (x, weight))
    assert not m.scaled(x, 3, weight)[1].requires_grad


@pytest.mark.usefixtures("m")
def test_a_kernel_for_autograd_reaches_the_one_below(x):
    operators = torch.ops.interface
    (gradient,) = torch.autograd.grad(operators.cube(x.requires_grad_()).sum(), x)
    assert_same(gradient, 3 * x.detach() ** 2)
    assert torch.Tag.pointwise in operators.cube.default.tags or torch.__version__ < "2.2"


@pytest.mark.usefixtures("m")
def test_a_schemas_defaults_reach_the_kernel(x):
    assert_same(torch.ops.interface.with_defaults(x), (torch.tensor(15), 2))
    given = torch.ops.interface.with_defaults(x, torch.half, [1], text="abc")
    assert_same(given, (x.sum(1).half(), 3))


@pytest.mark.parametrize("wanted", [False, True])
@pytest.mark.parametrize("before", [False, True])
def test_cxx_and_python_agree_on_what_needs_a_gradient(m, before, wanted):
    x = torch.ones(2, requires_grad=before)
    with torch.set_grad_enabled(before):
        assert m.with_gradient(x, wanted) == [before, wanted, wanted, False, wanted, before]
        assert (x.requires_grad, torch.is_grad_enabled()) == (wanted, before)


def test_a_tensor_that_cannot_have_a_gradient_is_refused_one(m):
    with pytest.raises(RuntimeError, match="floating point"):
        m.with_gradient(torch.ones(2, dtype=torch.int32), True)


@pytest.mark.skipif(GOES_THROUGH_PYTHON, reason="libtorch is not called directly here")
def test_the_settings_of_gradients_are_reached_without_python(m, x):
    m.with_gradient(x, True)
    events = []
    sys.setprofile(lambda _frame, event, _argument: events.append(event))
    m.with_gradient(x, True)
    sys.setprofile(None)
    assert events == ["c_call", "c_return", "c_call"]


@pytest.mark.usefixtures("m")
def test_the_stable_interface_defines_and_calls_operators(x):
    operators = torch.ops.stable_interface
    assert_close([operators.shifted(x.t()), operators.shifted(x, 0.5)], [x.t() + 1, x + 0.5])
    with pytest.raises(RuntimeError, match="x must be float32"):
        operators.shifted(x.double())
    zeros = torch.zeros(2, 1, dtype=torch.int16)
    made = operators.made([x, x[0]], [2, 1], torch.int16, "abc", True)
    assert_close(made, ([zeros, x[0, 1:], zeros.t()], -3))
    with pytest.raises(RuntimeError, match="exceeds dimension size"):
        operators.made([x, x], [2, 1], torch.int16, "", False)
