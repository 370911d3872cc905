"""transformer_inference's matrix products: fused for a few rows, and in steps for more."""

import itertools

import pytest
import torch
from torch.nn.functional import pad

import ds_jit
from ds_jit._check.comparison import assert_near
from ds_jit._check.formulas.inference import activate, norm
from gpu_data import DTYPES, UNUSED, ForDtype, Random

pytestmark = pytest.mark.gpu

SIZES = [
    (8, 8),
    (6, 10),
    (72, 24),
    (264, 1032),
    (1024, 3072),
    (4104, 520),
    (520, 6152),
    (12296, 40),
]
ROWS = [0, 1, 2, 4, 5, 33]


@pytest.fixture(params=DTYPES, ids=str)
def random(request):
    return Random(request.param)


@pytest.fixture
def op(random):
    return ForDtype(ds_jit.load("transformer_inference"), random.dtype)


@pytest.fixture(params=["plain", "transposed", "int8"])
def layout(request):
    return request.param


class Weight:
    def __init__(self, random, layout, inputs, outputs):
        self.int8, self.transposed, self.scales = layout == "int8", layout == "transposed", UNUSED
        if self.int8:
            self.given = torch.randint(-128, 128, (outputs, inputs), device="cuda").char()
            self.scales = (1 + torch.rand(2, 1, device="cuda")) / 100 / inputs**0.5
            self.exact = (self.given.view(2, -1).double() * self.scales).view(outputs, inputs).T
        else:
            values = random(inputs, outputs, scale=inputs**-0.5)
            self.given = random.copy(values.T) if self.transposed else values
            self.exact = values.double()


def assert_product(actual, expected, steps=1):
    """More than four rows of float32 go through TF32, which has float16's precision."""
    tf32 = actual.dtype == torch.float32
    assert_near(actual, expected, steps * (3000 if tf32 else 4))


@pytest.mark.parametrize("offset", [0, 1])
def test_products_with_and_without_norms(op, random, layout, offset):
    random = Random(random.dtype, offset)
    for inputs, outputs in SIZES:
        w = Weight(random, layout, inputs, outputs)
        bias, gamma, beta = random(outputs), random(inputs), random(inputs)
        flags = (w.int8, w.transposed)
        for rows in ROWS:
            x = random(1, rows, inputs)
            assert_product(
                op.vector_matmul(x, w.given, False, w.scales, *flags), x.double() @ w.exact
            )

            y, normed = op.qkv_gemm(x, w.given, w.scales, bias, gamma, beta, 0.01, True, *flags)
            assert_near(normed, norm(x, gamma, beta, 0.01), 2)
            assert_product(y, normed.double() @ w.exact + bias)

            y, normed = op.rms_qkv_gemm(x, w.given, w.scales, gamma, 0.01, *flags)
            assert_near(normed, norm(x, gamma, None, 0.01), 2)
            assert_product(y, normed.double() @ w.exact)


def test_a_few_rows_keep_all_of_float32_s_precision(layout):
    random = Random(torch.float32)
    x, w = random(2, 2, 1024), Weight(random, layout, 1024, 1024)
    multiply = ds_jit.load("transformer_inference").vector_matmul_fp32
    assert_near(
        multiply(x, w.given, False, w.scales, w.int8, w.transposed), x.double() @ w.exact, 2
    )


@pytest.mark.parametrize("kind", [1, 2, 3, 4])
def test_mlps(op, random, layout, kind):
    for (hidden, inner), rows in itertools.product(SIZES[:5], ROWS):
        up = Weight(random, layout, hidden, inner * (2 if kind > 2 else 1))
        down = Weight(random, layout, inner, hidden)
        x, residual = random(rows, 1, hidden), random(rows, 1, hidden)
        input_bias, gamma, beta = random(hidden), random(hidden), random(hidden)
        bias = random(up.exact.shape[1])
        rest = (up.scales, down.scales, up.int8, kind, up.transposed)

        for after_attention in (True, False):
            y, normed = op.mlp_gemm(
                *(x, residual, input_bias, up.given, down.given, bias, gamma, beta, 0.01),
                *(True, after_attention, *rest),
            )
            total = (
                (x.double() + input_bias + residual).to(x.dtype) if after_attention else residual
            )
            assert_near(normed, norm(total, gamma, beta, 0.01), 4)
            assert_product(y, activate(normed.double() @ up.exact + bias, kind) @ down.exact, 3)

        total = x + residual
        y, updated = op.rms_mlp_gemm(x, residual, up.given, down.given, gamma, 0.01, *rest)
        assert updated is residual
        assert torch.equal(residual, total)
        assert_product(y, activate(norm(total, gamma, None, 0.01) @ up.exact, kind) @ down.exact, 3)

        if kind == 1:
            arguments = (up.given, up.scales, bias, down.given, down.scales, up.int8, up.transposed)
            expected = activate(x.double() @ up.exact + bias, 1) @ down.exact
            assert_product(op.fused_gemm_gelu(x, *arguments), expected, 3)


def test_one_launch_serves_a_norm_a_product_a_bias_and_an_activation(op, random):
    x, weight, vector = random(1, 1, 256), random(256, 256), random(256)
    tensors = (x, x, vector, weight, weight, vector, vector, vector)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        op.mlp_gemm(*tensors, 0.01, True, True, UNUSED, UNUSED, False, 1, False)
        torch.cuda.synchronize()
    launched = [event.name for event in profile.events() if event.device_type.name == "CUDA"]
    assert ["matvec" in name for name in launched] == [True, True]


@pytest.mark.parametrize(("size", "padded"), [(40, 64), (64, 64), (80, 128), (32, 64), (5, 32)])
def test_linear_layer_and_the_layouts_for_triton(op, random, size, padded):
    def as_heads(x, tokens=0, width=0):
        heads = x.unflatten(-1, (-1, size)).transpose(1, 2)
        return pad(heads, (0, max(width - size, 0), 0, max(tokens - x.shape[1], 0)))

    x, weight, bias = random(2, 19, 3 * size), random(3 * size, 9 * size), random(9 * size)
    y = op.linear_layer(x, weight, bias, True, False, 3, False, 1e4)
    assert_product(y, x.double() @ weight.double() + bias)
    stacked = op.linear_layer(x, weight, bias, True, True, 3, False, 1e4)
    assert torch.equal(stacked, torch.stack([as_heads(part, 0, padded) for part in y.chunk(3, -1)]))

    qkv, wide = [x, *random(2, 2, 77, 3 * size)], 128 if size == 64 else padded
    plain = [as_heads(part) for part in qkv]
    expected = [
        as_heads(part, tokens, wide) for part, tokens in zip(qkv, [0, 128, 128], strict=True)
    ]
    torch.testing.assert_close(op.pad_transform(*qkv, 3, False), plain, rtol=0, atol=0)
    torch.testing.assert_close(op.pad_transform(*qkv, 3, True), expected, rtol=0, atol=0)
    torch.testing.assert_close(op.add_padding(*plain), expected, rtol=0, atol=0)


@pytest.mark.parametrize("sizes", [(37, 4, 10, 72), (1, 1, 1, 1), (5, 1, 1, 8), (0, 2, 3, 8)])
def test_dispatch_to_experts(op, random, sizes):
    routes, tokens = random(*sizes[:3]), random(sizes[0], sizes[3])
    expected = torch.einsum("sec,sm->ecm", routes.double(), tokens.double())
    assert_product(op.einsum_sec_sm_ecm(routes, tokens), expected)


def test_dequantize(op, random):
    w = Weight(random, "int8", 264, 70)
    values = op.dequantize(w.given, w.scales, 2)
    assert values.dtype == random.dtype
    assert_near(values, w.exact.T)


def test_a_bad_second_weight_leaves_the_residual_alone(op, random):
    x, residual, weight, gamma = random(1, 1, 16), random(1, 1, 16), random(16, 32), random(16)
    before = residual.clone()
    with pytest.raises(ValueError, match=r"weight_out has the shape \[32, 16\]; give it as \[16,"):
        op.rms_mlp_gemm(x, residual, weight, weight.T, gamma, 0.01, UNUSED, UNUSED, False, 4, False)
    assert torch.equal(residual, before)
