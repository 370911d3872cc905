"""What DeepSpeed's sources would get wrong is right or refused, whoever has built them."""

import gc
import itertools
import weakref
from types import ModuleType

import pytest
import torch

import ds_jit
from ds_jit import _core
from ds_jit._check.comparison import assert_near
from ds_jit.deepspeed.ops import builders, ops_by_name, source_guards, toolchain
from ds_jit.deepspeed.ops.build_arguments import arguments_of

pytestmark = [pytest.mark.linux, pytest.mark.xdist_group("source_builds")]


@pytest.fixture
def core():
    return ds_jit.load("inference_core_ops")


@pytest.fixture
def buffers():
    return ds_jit.load("ragged_ops")


def test_norms_that_would_be_wrong_are_refused(core):
    for channels, dtype in [(16392, torch.half), (136, torch.half), (256, torch.half), (68, None)]:
        x = torch.ones(2, channels, dtype=dtype)
        with pytest.raises(ValueError, match=f"cannot take rows of {channels} elements"):
            core.rms_norm(x, x, x[0], 1e-5)
    x = torch.ones(2, 528)[:, :264]
    with pytest.raises(ValueError, match="ignore strides"):
        core.rms_norm(x.contiguous(), x, x[0], 1e-5)


def test_a_norm_of_wide_rows_gets_its_arguments_once_and_its_errors_are_passed_on():
    calls, op = [], module_with("layer_norm", "pre_layer_norm", "post_layer_norm", "rms_pre_norm")
    op.rms_norm = lambda *arguments: calls.append([*map(id, arguments)]) or 1 / arguments[-1]
    source_guards.guard("inference_core_ops", op)
    for channels in (257, 16384):
        arguments = (*torch.ones(2, 3, channels), torch.ones(channels), 1e-5)
        op.rms_norm(*arguments)
        assert calls.pop() == [*map(id, arguments)]
        assert not calls
    with pytest.raises(ZeroDivisionError):
        op.rms_norm(*arguments[:-1], 0)


LAYOUTS = {
    "plain": lambda x: x,
    "by columns": lambda x: x.mT.contiguous().mT,
    "with gaps": lambda x: torch.stack([x, x], -1)[..., 0],
    "repeated rows": lambda x: x[..., :1, :].expand_as(x),  # cuBLAS refuses this and the next.
    "overlapping rows": lambda x: x.flatten().as_strided(x.shape, [1] * x.dim()),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("rows", [(0,), (1,), (5,), (2, 3)], ids=str)
def test_a_product_is_right_in_any_layout(core, device, layout, rows):
    lay_out, options = LAYOUTS[layout], {"device": device, "dtype": torch.float32}
    x, weight = (torch.randint(-4, 5, shape, **options) for shape in [(*rows, 24), (16, 24)])
    for left, right in [(lay_out(x), weight), (x, lay_out(weight))]:
        for kind in ("plain", "by columns", "with gaps"):
            y = LAYOUTS[kind](torch.full((*rows, 16), torch.nan, **options))
            core.blas_linear(y, left, right)
            assert torch.equal(y.double(), left.double() @ right.double().t())


def test_a_product_may_have_spare_columns_take_a_parameter_or_replace_its_input(core, device):
    x, weight = torch.randint(-4, 5, (2, 8, 8), device=device, dtype=torch.bfloat16)
    y, expected = torch.full_like(x, 7), x.double() @ weight.double().t()
    core.blas_linear(y, x, weight[:1])
    assert torch.equal(y[:, :1].double(), expected[:, :1])
    assert y[:, 1:].eq(7).all()
    core.blas_linear(y, x, weight.clone().requires_grad_())
    core.blas_linear(x, x, weight)
    assert torch.equal(x.double(), expected)
    assert torch.equal(y, x)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_the_usual_product_takes_the_shortcut_and_is_right_on_any_stream(dtype):
    def unaligned(*shape):
        values = torch.randint(-2, 3, [torch.Size(shape).numel() + 1], device="cuda", dtype=dtype)
        return values[1:].view(shape)

    multiply = _core.with_linear_shortcut(lambda *_: pytest.fail("the guard was called"), 3)
    shapes = itertools.product([(), (1,), (17,), (2, 3)], [1, 7, 64], [1, 9, 128], [0, 3])
    with torch.cuda.stream(torch.cuda.Stream()):
        for rows, inputs, outputs, spare in shapes:
            torch.cuda._sleep(1_000_000)  # A product on another stream would read too early.
            x, weight = unaligned(*rows, inputs), unaligned(outputs, inputs)
            y = unaligned(*rows, outputs + spare)
            expected, version = y.double(), y._version
            multiply(None, y, x, weight)
            expected[..., :outputs] = x.double() @ weight.double().t()
            assert torch.equal(y.double(), expected)
            assert y._version > version


def test_a_product_may_overlap_a_part_of_its_input(core, device):
    memory = torch.randint(-2, 3, (4100, 64), device=device, dtype=torch.bfloat16)
    y, x, weight = memory[100:], memory[:-100], memory[:64].clone()
    expected = x.double() @ weight.double().t()
    core.blas_linear(y, x, weight)
    assert torch.equal(y.double(), expected)


def test_stacked_products_may_be_strided(core, device):
    x, weight, y = torch.randn(3, 2, 3, 8, 8, device=device).transpose(1, 2)
    core.blas_4d_matmul(y, x, weight)
    assert_near(y, x.double() @ weight.double().mT, 8)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_factors_that_do_not_fit_are_refused(core, device, dtype):
    options = {"device": device, "dtype": dtype}
    y = torch.zeros(4, 16, **options)
    x, weight = torch.ones(4, 8, **options), torch.ones(16, 8, **options)
    for arguments in [
        (y[:, :15], x, weight),
        (y[:, :15].clone(), x, weight),
        (y, x[:3], weight),
        (y, x[:, :7], weight),
        (y, x[:, :7].clone(), weight),
        (y, x, x[0]),
    ]:
        with pytest.raises(ValueError, match=r"have the shapes .* and \[out, in\]"):
            core.blas_linear(*arguments)
    with pytest.raises(TypeError, match=r"a factor is torch\.float16"):
        core.blas_linear(y, x.half(), weight)
    with pytest.raises(ValueError, match="a factor is on meta"):
        core.blas_linear(y, x.to("meta"), weight)
    with pytest.raises(TypeError, match=r"the output is torch\.float64"):
        core.blas_linear(*torch.ones(3, 8, 8).double())
    with pytest.raises(ValueError, match="only square weights"):
        core.blas_4d_matmul(y[None, None], x[None, None], weight[None, None])
    assert not y.any()


REFUSED_PRODUCTS = """
#include <pybind11/pybind11.h>
#include "cublas_wrappers.h"
const float* const x = nullptr;
float* const y = nullptr;
constexpr auto N = CUBLAS_OP_N;
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("one", [] { cublas_gemm_ex(nullptr, N, N, 8, 8, 8, x, x, x, x, y); });
  m.def("many",
        [] { cublas_strided_batched_gemm(nullptr, 8, 8, 8, x, x, x, x, y, N, N, 1, 1, 1, 2); });
}
"""


@pytest.mark.skipif(not torch.version.cuda, reason="needs torch's cuBLAS")
def test_a_layers_product_that_cublas_refuses_raises(tmp_path):
    """The real cuBLAS refuses a null handle, and needs no GPU for that."""
    (tmp_path / "module.cpp").write_text(REFUSED_PRODUCTS)
    arguments = arguments_of(ops_by_name.builder_of("transformer"))
    (wrappers,) = (path for path in arguments.pop("sources") if "cublas_wrappers" in path)
    sources = [wrappers, tmp_path / "module.cpp"]
    products = ds_jit.cpp_extension.load("refused_products", sources, **arguments)
    for product in (products.one, products.many):
        with pytest.raises(RuntimeError, match="cuBLAS refused a matrix product"):
            product()


def test_a_layers_mask_and_input_must_have_the_shapes_that_it_reads():
    op = source_guards.guard("transformer", module_with("forward_fp32", "forward_fp16"))
    x, mask, weights = torch.ones(2, 16, 8), torch.ones(2, 1, 1, 16), [torch.ones(24, 8)] * 12
    assert op.forward_fp32(0, x, mask, *weights, *[False] * 5) == "forward_fp32"
    for tensors in [(x[..., :4], mask), (x, mask[:1]), (x, mask.expand(2, 1, 16, 16))]:
        with pytest.raises(ValueError, match=r"give them \[batch, tokens, 8\]"):
            op.forward_fp32(0, *tensors, *weights, *[False] * 5)


def test_memory_that_cannot_be_pinned_raises(buffers):
    with pytest.raises(ds_jit.Error, match=f"cannot pin {2**60} bytes"):
        buffers.allocate_fast_host_buffer(torch.empty(2**58, device="meta"))


def test_a_view_keeps_its_buffer_alive(buffers, device):
    buffer = torch.arange(40.0, device=device)[8:].view(torch.uint8)
    view = buffers.allocate_view_like((2, 3), (4, 1), torch.empty(0), buffer, 16)
    tensor = weakref.ref(buffer)
    del buffer
    gc.collect()
    others = [torch.zeros(40, device=device) for _ in range(50)]
    assert tensor() is None
    assert view.data_ptr() - 48 not in {other.data_ptr() for other in others}
    assert view.tolist() == [[12, 13, 14], [16, 17, 18]]


@pytest.mark.parametrize(
    ("shape", "strides", "offset", "message"),
    [
        ((4, 4), (4, 1), 4, "bytes 4 to 68 of a buffer of 64"),
        ((2, 2), (15, 1), 0, "bytes 0 to 68 of"),
        ((), (), 64, "bytes 64 to 68 of"),
        ((1,), (1,), -4, "bytes -4 to 0 of"),
        ((2,), (-1,), 8, "a stride of 0 or more"),
        ((2, 2), (1,), 0, "give each axis"),
        ((2,), (1,), 2, "does not align torch.float32"),
    ],
)
def test_a_view_beyond_its_buffer_is_refused(buffers, shape, strides, offset, message):
    buffer = torch.zeros(256, dtype=torch.uint8)[64:128]  # Its storage would have room.
    with pytest.raises(ValueError, match=message):
        buffers.allocate_view_like(shape, strides, torch.empty(0), buffer, offset)


def test_a_view_may_end_where_its_buffer_does(buffers):
    buffer = torch.zeros(64, dtype=torch.uint8)
    buffers.allocate_view_on(torch.empty(3, 4).t(), buffer, 16).fill_(1)
    assert buffer.view(torch.float32).tolist() == [0] * 4 + [1] * 12
    assert buffers.allocate_view_on(torch.empty(0, 4), buffer, 64).shape == (0, 4)
    with pytest.raises(ValueError, match="bytes 20 to 68"):
        buffers.allocate_view_on(torch.empty(3, 4), buffer, 20)
    buffer.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="its storage was freed"):
        buffers.allocate_view_on(torch.empty(1), buffer, 0)


def module_with(*functions):
    module = ModuleType("built by DeepSpeed")
    for name in functions:
        setattr(module, name, lambda *_, name=name: name)
    return module


def test_deepspeeds_own_build_is_guarded_too(monkeypatch):
    monkeypatch.setattr(toolchain, "why_deepspeed_cannot_load", lambda *_: None)
    theirs = module_with("allocate_fast_host_buffer", "allocate_view_on", "allocate_view_like")
    load = builders._choose_loader(ops_by_name.builder_of("ragged_ops"), "cuda", lambda: theirs)
    guarded = load().allocate_view_on
    assert load() is theirs
    assert theirs.allocate_view_on is guarded
    with pytest.raises(ValueError, match="bytes 0 to 8 of a buffer of 4"):
        guarded(torch.empty(2), torch.empty(1), 0)


def test_deepspeeds_own_build_of_a_layer_is_not_used_since_it_cannot_be_guarded(monkeypatch):
    monkeypatch.setattr(toolchain, "why_deepspeed_cannot_load", lambda *_: None)
    load = builders._choose_loader(ops_by_name.builder_of("transformer"), "cuda", pytest.fail)
    assert load() is ds_jit.load("transformer")


def test_a_function_that_its_guard_no_longer_fits_raises():
    op = module_with("rms_norm", "layer_norm_v2", "bias_activation")
    source_guards.guard("inference_core_ops", op)
    x = torch.ones(2, 264)
    for arguments in [(x, x, x[0], 1e-5, True), (1e-5, x, x, x[0])]:
        with pytest.raises(TypeError, match=r"only with the arguments \(tensor, .*upgrade ds-jit"):
            op.rms_norm(*arguments)
    with pytest.raises(
        ds_jit.UnavailableError, match=r"layer_norm_v2, .* a new name for .*layer_norm"
    ):
        op.layer_norm_v2(x, x, x[0], x[0], 1e-5)
    assert op.bias_activation(x, None, 0) == "bias_activation"


def test_a_new_function_beside_the_guarded_ones_is_left_alone():
    op = source_guards.guard("transformer", module_with("forward_fp32", "forward_fp16", "later"))
    assert op.later() == "later"
