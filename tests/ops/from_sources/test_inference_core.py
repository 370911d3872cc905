"""inference_core_ops and ragged_ops on a GPU, through the classes of DeepSpeed's v2 engine."""

from functools import partial

import pytest
import torch
from torch.nn import functional

from ds_jit._check.comparison import assert_near
from ds_jit._check.formulas.from_sources import random_fp6
from ds_jit._check.formulas.inference import norm
from source_ops import hide_toolchain_from_the_hook, load_or_skip, relative_error

pytestmark = [pytest.mark.gpu, pytest.mark.xdist_group("inference_core")]

DTYPES = [torch.float32, torch.float16, torch.bfloat16]
GELU = partial(functional.gelu, approximate="tanh")
# Narrow rows that fill their blocks or do not, a row in part of a block, and a block that loops.
NORM_SHAPES = [(32, 64), (1, 8), (37, 64), (300, 24), (3, 776), (2, 4104)]


@pytest.fixture
def kernels(monkeypatch):
    op = load_or_skip("inference_core_ops")
    hide_toolchain_from_the_hook(monkeypatch)
    from deepspeed.inference.v2.kernels import core_ops
    from deepspeed.ops.op_builder import InferenceCoreBuilder

    assert InferenceCoreBuilder().load() is op
    return core_ops


def activation_type(name):
    from deepspeed.inference.v2.inference_utils import ActivationType

    return ActivationType[name]


def normal(*shape, dtype):
    return torch.randn(shape, device="cuda", dtype=dtype)


@pytest.mark.parametrize("dtype", DTYPES[1:])
@pytest.mark.parametrize(
    ("name", "formula"),
    [("IDENTITY", lambda x: x), ("RELU", torch.relu), ("GELU", GELU), ("SILU", functional.silu)],
)
def test_bias_activation(kernels, dtype, name, formula):
    activate = kernels.CUDABiasActivation(1032, dtype, activation_type(name))
    for bias in (normal(1032, dtype=dtype), None):
        x = normal(17, 1032, dtype=dtype)
        expected = formula(x.double() + (0 if bias is None else bias))
        activate(x, bias)
        assert_near(x, expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("name", "formula", "shape"),
    [
        ("ReGLU", torch.relu, (5, 40)),
        ("GEGLU", GELU, (2, 3, 520)),
        ("SiGLU", functional.silu, (2, 11008)),
    ],
)
def test_gated_activation(kernels, dtype, name, formula, shape):
    activate = kernels.CUDAGatedActivation(shape[-1], dtype, activation_type(name))
    x = normal(*shape[:-1], 2 * shape[-1], dtype=dtype)
    for bias in (normal(2 * shape[-1], dtype=dtype), None):
        y, pairs = normal(*shape, dtype=dtype), x.double() + (0 if bias is None else bias)
        activate(y, x, bias)
        has_fast_tanh = name == "GEGLU" and dtype == torch.float32  # DeepSpeed asks for fast math.
        assert_near(y, formula(pairs[..., ::2]) * pairs[..., 1::2], 100 if has_fast_tanh else 4)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", NORM_SHAPES)
def test_layer_norms(kernels, dtype, shape):
    x, residual, plain, post, pre, total = normal(6, *shape, dtype=dtype)
    affine, settings = normal(2, shape[-1], dtype=dtype), (shape[-1], dtype, 0.25)
    kernels.CUDAFPLN(*settings)(plain, x, *affine)
    kernels.CUDAFPPostLN(*settings)(post, x, residual, *affine)
    kernels.CUDAFPPreLN(*settings)(total, pre, residual, x, *affine)
    assert torch.equal(total, x + residual)
    assert_near(plain, norm(x, *affine, 0.25), 4)
    assert_near(post, norm(total, *affine, 0.25), 4)
    assert_near(pre, norm(total, *affine, 0.25), 4)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", NORM_SHAPES)
def test_rms_norms(kernels, dtype, shape):
    x, residual, plain, pre, total = normal(5, *shape, dtype=dtype)
    gain, settings = normal(shape[-1], dtype=dtype), (shape[-1], dtype, 0.25)
    kernels.CUDARMSNorm(*settings)(plain, x, gain)
    kernels.CUDARMSPreNorm(*settings)(total, pre, residual, x, gain)
    assert torch.equal(total, x + residual)
    assert_near(plain, norm(x, gain, None, 0.25), 4)
    assert_near(pre, norm(total, gain, None, 0.25), 4)


def test_a_product_is_ordered_with_the_current_stream(kernels):
    multiply = kernels.BlasLibLinear(torch.float16)
    x, y, weight = normal(3, 64, 64, dtype=torch.float16)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        x.copy_(torch.eye(64, device="cuda"))
        multiply(y, x, weight)
        assert torch.equal(y, weight.t())


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("is_transposed", [False, True])
def test_linear(kernels, dtype, is_transposed):
    x, y = normal(2, 7, 136, dtype=dtype), normal(2, 7, 40, dtype=dtype)
    weight = normal(136, 40, dtype=dtype).t() if is_transposed else normal(40, 136, dtype=dtype)
    kernels.BlasLibLinear(dtype)(y, x, weight)
    limit = 8e-3 if dtype == torch.bfloat16 else 1e-3
    assert relative_error(y, x.double() @ weight.double().t()) < limit


@pytest.mark.parametrize(
    ("tokens", "outputs", "inputs"),
    [(1, 256, 64), (9, 512, 192), (30, 256, 128), (150, 256, 128), (5, 3072, 1152)],
    ids=["8 columns", "16 columns", "32 columns", "64 columns", "split inputs"],
)
def test_fp6_linear(kernels, tokens, outputs, inputs):
    if torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("needs compute capability 8.0")
    linear, weight = kernels.CUDAWf6Af16Linear(), random_fp6(outputs, inputs)
    packed = [each.cuda() for each in linear.inf_module.preprocess_weight(weight)]
    x, y = normal(tokens, inputs, dtype=torch.half), normal(tokens, outputs, dtype=torch.half)
    scales = (1 + torch.rand(outputs, device="cuda").half()) / 64
    linear(y, x, *packed, scales, outputs, tokens, inputs)
    assert_near(y, x.double() @ weight.cuda().double().t() * scales, 4)


def test_a_batchs_host_buffers_are_pinned_and_reach_the_gpu(monkeypatch):
    op = load_or_skip("ragged_ops")
    hide_toolchain_from_the_hook(monkeypatch)
    from deepspeed.inference.v2.ragged import DSStateManagerConfig, RaggedBatchWrapper

    batch = RaggedBatchWrapper(DSStateManagerConfig())
    assert batch._utils_module is op
    on_host, on_gpu = batch._input_ids_shadow, batch._input_ids
    on_gpu.copy_(on_host.copy_(torch.arange(len(on_host))), non_blocking=True)
    assert on_gpu.tolist() == list(range(len(on_host)))
    assert on_host.is_pinned()
