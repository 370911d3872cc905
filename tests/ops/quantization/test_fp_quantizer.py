"""The fp_quantizer op, against its formats and DeepSpeed's own build."""

import itertools

import pytest
import torch

import ds_jit
from ds_jit._check.comparison import assert_near
from ds_jit._check.formulas.quantization import FLOAT_FORMATS, decode_floats
from gpu_data import Random, distinct_replays, peer

pytestmark = pytest.mark.gpu

every_format = pytest.mark.parametrize(("bits", "mantissa"), FLOAT_FORMATS)
both_dtypes = pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)


@pytest.fixture
def op():
    return ds_jit.load("fp_quantizer")


def encode(op, x, bits, mantissa, stochastic=False):
    data = torch.empty(len(x), x.shape[1] * bits // 8 + 4, dtype=torch.uint8, device="cuda")
    return op.quantize(data, x, x.shape[1], stochastic, bits, mantissa)


def spacing(x, bits, mantissa):
    """The distance between the numbers around each value, and the smallest number."""
    scale = x.double().abs().amax(1, keepdim=True) / FLOAT_FORMATS[bits, mantissa]
    smallest = scale * 2.0 ** (2 - 2 ** (bits - mantissa - 2))
    power = 2 ** (x.double().abs() / scale * 1.000001).log2().floor() * scale
    return power * 2.0**-mantissa, smallest


@every_format
@both_dtypes
@pytest.mark.parametrize("offset", [0, 1])
def test_values_go_to_the_nearest_number(op, bits, mantissa, dtype, offset):
    random = Random(dtype, offset)
    for groups, size in itertools.product([0, 1, 3, 33], [8, 24, 264, 512, 2056, 16392]):
        x, decoded = random(groups, size), random(groups, size)
        data = encode(op, x, bits, mantissa)
        values, (step, smallest) = decode_floats(data, bits, mantissa), spacing(x, bits, mantissa)
        allowed = torch.where(x.abs() < smallest, smallest, step / 2)
        assert ((values - x).abs() <= allowed * 1.001).all()
        op.dequantize(decoded, data, size, mantissa, bits - mantissa - 1)
        assert_near(decoded, values)


@every_format
def test_zeros_stay_below_the_smallest_number(op, bits, mantissa):
    x = Random(torch.bfloat16)(2, 64)
    x[0], x[1, ::3] = 0, 0
    values = decode_floats(encode(op, x, bits, mantissa), bits, mantissa)
    assert not values[0].any()
    assert (values[1, ::3].abs() < spacing(x, bits, mantissa)[1][1]).all()


@every_format
@pytest.mark.parametrize("stochastic", [False, True])
def test_a_nan_or_an_infinity_survives(op, bits, mantissa, stochastic):
    for size in (8, 512, 16392):
        x = Random(torch.bfloat16)(4, size)
        x[0, 0], x[1, -1], x[2, 3] = torch.nan, torch.nan, -torch.inf
        data = encode(op, x, bits, mantissa, stochastic)
        op.dequantize(x, data, size, mantissa, bits - mantissa - 1)
        assert x[:2].isnan().all()
        assert not x[2].isfinite().any()
        assert x[3].isfinite().all()


@every_format
def test_the_largest_magnitudes_survive(op, bits, mantissa):
    x = torch.tensor([[2.0**127, -(2.0**126)] * 4], dtype=torch.bfloat16, device="cuda")
    values = decode_floats(encode(op, x, bits, mantissa), bits, mantissa)
    step, _ = spacing(x, bits, mantissa)
    assert ((values - x).abs() <= step / 2 * 1.001).all()


@every_format
@both_dtypes
def test_stochastic_rounding_is_unbiased(op, bits, mantissa, dtype):
    row, trials = Random(dtype)(1, 64), 40_000
    row[0, :3] = torch.tensor([0, 1e-5, -1e-5])
    values = decode_floats(encode(op, row.repeat(trials, 1), bits, mantissa, True), bits, mantissa)
    step, smallest = spacing(row, bits, mantissa)
    errors = (values - row) / torch.where(row.abs() < smallest, 2 * smallest, step)
    assert 0.5 < errors.abs().max() < 1.01
    assert errors.mean(0).abs().max() < 5 * 0.5 / trials**0.5


def test_each_replay_of_a_graph_rounds_with_new_numbers(op):
    row, trials = Random(torch.bfloat16)(1, 64), 40_000
    step, smallest = spacing(row, 8, 3)
    for data in distinct_replays(lambda: encode(op, row.repeat(trials, 1), 8, 3, True)):
        values = decode_floats(data, 8, 3)
        errors = (values - row) / torch.where(row.abs() < smallest, 2 * smallest, step)
        assert 0.5 < errors.abs().max() < 1.01
        assert errors.mean(0).abs().max() < 5 * 0.5 / trials**0.5


def test_the_three_signatures_agree(op):
    x, scales = Random(torch.bfloat16)(6, 512), torch.ones(6, 1, device="cuda")
    data = encode(op, x, 8, 3)
    assert torch.equal(op.quantize(x, 512, False, 8, 3).view(torch.uint8), data)
    for size in (512, 516):  # DeepSpeed 0.16.4 to 0.16.7 pass the second.
        assert torch.equal(op.quantize(torch.ones_like(data), x, scales, size, False, 8, 3), data)
    op.dequantize(x, data, scales, 512, 3, 4)
    assert_near(x, decode_floats(data, 8, 3))
    assert torch.equal(op.get_scales(data[:, 512:], 6), data[:, 512:].clone().view(torch.float32))


@every_format
def test_selective_dequantize(op, bits, mantissa):
    random = Random(torch.bfloat16)
    data, chosen = encode(op, random(5 * 7, 24), bits, mantissa), random(3, 7, 24)
    indexes = torch.tensor([4, 0, 4], dtype=torch.int32, device="cuda")
    op.selective_dequantize(chosen, data, indexes, 24, mantissa, bits - mantissa - 1)
    assert_near(chosen, decode_floats(data, bits, mantissa).view(5, 7, 24)[indexes])


@pytest.mark.parametrize(
    ("dtype", "arguments", "error", "message"),
    [
        (torch.float32, (64, False, 8, 3), TypeError, "convert it to bfloat16 or float16"),
        (torch.bfloat16, (48, False, 8, 3), ValueError, "do not divide into groups of 48"),
        (torch.bfloat16, (4, False, 8, 3), ValueError, "group_size is 4"),
        (torch.bfloat16, (64, False, 5, 2), ValueError, "no format of 5 bits"),
        (torch.bfloat16, (32, False, 8, 3), ValueError, "out has 136 elements; give it 144"),
    ],
)
def test_bad_arguments_change_nothing(op, dtype, arguments, error, message):
    data = torch.zeros(2, 68, dtype=torch.uint8, device="cuda")
    with pytest.raises(error, match=message):
        op.quantize(data, Random(dtype)(128), *arguments)
    assert not data.any()


@pytest.mark.xdist_group("fp_quantizer peer")
@pytest.mark.parametrize(("bits", "mantissa"), [*FLOAT_FORMATS, (12, 4)])
@both_dtypes
@pytest.mark.parametrize("size", [128, 512, 1536])
def test_the_bytes_are_deepspeed_s(op, bits, mantissa, dtype, size):
    x = Random(dtype)(1024, size)
    x[x == 0] = 1  # DeepSpeed gives zero the code of 2.
    ours, theirs = (encode(each, x, bits, mantissa) for each in (op, peer("fp_quantizer")))
    assert torch.equal(ours, theirs)

    if (dtype, bits, mantissa) != (torch.float16, 8, 2):  # DeepSpeed overflows to infinity there.
        decoded = torch.empty(2, *x.shape, dtype=dtype, device="cuda")
        for each, values in zip((op, peer("fp_quantizer")), decoded, strict=True):
            each.dequantize(values, ours, size, mantissa, bits - mantissa - 1)
        assert torch.equal(*decoded)
