"""transformer_inference's biases, activations, residuals and norms, and spatial_inference."""

import itertools

import pytest
import torch

import ds_jit
from ds_jit._check.comparison import assert_near
from ds_jit._check.formulas.inference import activate, norm
from gpu_data import DTYPES, UNUSED, ForDtype, Random, shapes

pytestmark = pytest.mark.gpu


@pytest.fixture(params=list(itertools.product(DTYPES, [0, 1])), ids=str)
def random(request):
    return Random(*request.param)


@pytest.fixture
def op(random):
    return ForDtype(ds_jit.load("transformer_inference"), random.dtype)


@pytest.mark.parametrize(("name", "kind"), [("bias_add", 0), ("bias_gelu", 1), ("bias_relu", 2)])
def test_biases_and_activations_work_in_place(op, random, name, kind):
    for shape in shapes():
        x, bias = random(*shape, scale=3), random(shape[-1])
        expected, version = activate(x.double() + bias, kind), x._version
        assert getattr(op, name)(x, bias) is x
        assert_near(x, expected)
        assert x._version > version


def test_activations_keep_nan_and_saturate(op, random):
    x = random.copy(torch.tensor([[[torch.nan, torch.inf, 6e4, -6e4, 30, -30, 0, 1]]]))
    for function, kind in [(op.bias_gelu, 1), (op.bias_relu, 2)]:
        result = function(x.clone(), torch.zeros_like(x))
        torch.testing.assert_close(result, activate(x, kind).to(x.dtype), equal_nan=True)


@pytest.mark.parametrize("kind", [3, 4])
def test_gated_activation(op, random, kind):
    for batch, rows, width in shapes():
        x, bias = random(batch, rows, 2 * width), random(2 * width)
        assert_near(op.gated_activation(x, bias, kind), activate(x.double() + bias, kind), 2)


@pytest.mark.parametrize("after_attention", [True, False])
@pytest.mark.parametrize("pre_norm", [True, False])
def test_residual_add_bias(op, random, after_attention, pre_norm):
    for shape, (ranks, add_bias) in zip(
        shapes(), itertools.cycle([(1, True), (2, False), (4, True)])
    ):
        mlp, residual, attention = (random(*shape) for _ in range(3))
        first, last = random(shape[-1]), random(shape[-1])
        base = residual.double() + last
        if not after_attention:
            expected = (base + first * add_bias) / ranks + attention + mlp
        else:
            expected = (base + attention + first) / ranks + mlp if pre_norm else base + mlp
        flags = (ranks, after_attention, add_bias, pre_norm)
        op.residual_add_bias(mlp, residual, attention, first, last, *flags)
        assert_near(residual, expected)


def test_the_other_sums(op, random):
    for shape in shapes():
        a, b, bias, halves = random(*shape), random(*shape), random(shape[-1]), random(2, shape[-1])
        wide = a.double()
        assert_near(op._vector_add(random.copy(a), b, 0.3), 0.3 * wide + b)
        assert_near(op.bias_residual(random.copy(a), b, bias), wide + b + bias)
        assert_near(op.bias_residual(random.copy(a), b, UNUSED), wide + b)
        mixed = op.moe_res_matmul(b, halves, random.copy(a))
        assert_near(mixed, wide * halves[1] + b.double() * halves[0])


def test_strided_tensors_are_read_and_written_in_place(op, random):
    a, b = random(6, 40, 24).transpose(0, 2), random(24, 40, 12)[..., ::2]
    expected = 2 * a.double() + b
    op._vector_add(a, b, 2)
    assert_near(a, expected)


def test_norms(op, random):
    for shape in shapes():
        x, residual = random(*shape), random(*shape)
        bias, gamma, beta = (random(shape[-1]) for _ in range(3))
        assert_near(op.layer_norm(x, gamma, beta, 0.01), norm(x, gamma, beta, 0.01), 2)
        assert_near(op.rms_norm(x, gamma, 0.01), norm(x, gamma, None, 0.01), 2)

        arguments = (x, bias, residual, gamma, beta, 0.01)
        normed, total = op.layer_norm_residual_store_pre_ln_res(*arguments)
        assert_near(total, x.double() + bias + residual)
        assert_near(normed, norm(total, gamma, beta, 0.01), 2)
        assert torch.equal(op._layer_norm_residual(*arguments), normed)

        normed, total = op.pre_rms_norm(x, residual, gamma, 0.01)
        assert_near(total, x.double() + residual)
        assert_near(normed, norm(total, gamma, None, 0.01), 2)


def test_a_large_mean_does_not_swamp_the_variance():
    random, op = Random(torch.float32), ds_jit.load("transformer_inference")
    x, gamma, beta = random(1, 5, 1024) + 1000, random(1024), random(1024)
    assert_near(op.layer_norm(x, gamma, beta, 1e-5), norm(x, gamma, beta, 1e-5), 500)


def test_more_elements_than_an_int_counts():
    if torch.cuda.mem_get_info()[0] < 10 << 30:
        pytest.skip("needs 10 GiB of GPU memory")
    random, op = Random(torch.float16), ds_jit.load("transformer_inference")
    row, bias = random(4096), random(4096)
    x = row.repeat(1, 2**19 + 3, 1)
    assert_near(op.rms_norm(x, bias, 0.01)[0, -1], norm(row, bias, None, 0.01), 2)
    assert_near(op.bias_add_fp16(x, bias)[0, -1], row.double() + bias)


@pytest.mark.parametrize("shape", [(2, 77, 320), (2, 320, 9, 7), (1, 3, 5, 5), (0, 8, 4, 4)])
@pytest.mark.parametrize("order", [torch.channels_last, torch.contiguous_format])
def test_spatial_bias_adds(random, shape, order):
    op, images = ds_jit.load("spatial_inference"), len(shape) == 4
    x, other = random(*shape), random(*shape)
    first, second = random(2, shape[1 if images else 2])
    if images:
        x, other = x.contiguous(memory_format=order), other.contiguous(memory_format=order)
    biased = x.double() + (first[:, None, None] if images else first)
    assert_near(op.nhwc_bias_add(x, first), biased)
    assert_near(op.nhwc_bias_add_add(x, first, other), biased + other)
    result = op.nhwc_bias_add_bias_add(x, first, other, second)
    assert_near(result, biased + other + (second[:, None, None] if images else second))
    assert not images or result.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda x, bias: (x.double(), bias), TypeError, "float32 or float16 or bfloat16"),
        (lambda x, bias: (x, bias.float()), TypeError, "bias is float32 and input is float16"),
        (lambda x, bias: (x, bias[1:]), ValueError, "bias has 15 elements; give it 16"),
        (lambda x, bias: (x, bias.cpu()), ValueError, "bias is on cpu"),
        (lambda x, bias: (x.cpu(), bias), ValueError, "runs on a GPU"),
        (lambda x, bias: (None, bias), TypeError, "input is None"),
        (lambda x, bias: (x, [1.0]), TypeError, "is a list"),
    ],
)
def test_bad_arguments_change_nothing(change, error, message):
    x, bias = Random(torch.float16)(1, 2, 16), Random(torch.float16)(16)
    before = x.clone()
    with pytest.raises(error, match=message):
        ds_jit.load("transformer_inference").bias_add_fp16(*change(x, bias))
    assert torch.equal(x, before)
