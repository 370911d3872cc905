"""The quantizer op, against its formulas and DeepSpeed's own build."""

import itertools

import pytest
import torch

import ds_jit
from ds_jit._check.comparison import assert_near
from ds_jit._check.formulas.quantization import dequantize, quantize, unpack
from gpu_data import Random, distinct_replays, peer

pytestmark = pytest.mark.gpu

SIZES = [2, 6, 8, 10, 32, 40, 64, 96, 128, 160, 264, 1024, 2050, 8000, 16392, 40002]
GROUPS = [1, 3, 33]
FORMATS = list(itertools.product([8, 4], ["Symmetric", "Asymmetric"]))
ROUNDERS = ["ds_quantize", "ds_quantize_asym"]
random = Random(torch.float16)


@pytest.fixture
def op():
    return ds_jit.load("quantizer")


def assert_quantizes(x, data, parameters, bits, kind):
    exact, steps, centres = quantize(x, bits, kind == "Asymmetric")
    exact = exact.clamp(max=2 ** (bits - 1) - 1)
    torch.testing.assert_close(unpack(data, bits).view_as(x).double(), exact, rtol=0, atol=0.5001)
    assert_near(parameters, torch.cat([steps, centres], 1)[:, : 1 + (kind == "Asymmetric")])


@pytest.mark.parametrize(("bits", "kind"), FORMATS)
@pytest.mark.parametrize("offset", [0, 1])
def test_quantize_and_dequantize(op, bits, kind, offset):
    for groups, size in itertools.product(GROUPS, SIZES):
        x = Random(torch.float16, offset)(groups, size)
        x[1:2], x[2:3] = 0, x[2:3].abs() + 5
        data, parameters = op.quantize(x, groups, bits, getattr(op, kind))
        assert_quantizes(x, data, parameters, bits, kind)
        arguments = (
            Random(torch.int8, offset).copy(data),
            parameters,
            groups,
            bits,
            getattr(op, kind),
        )
        assert_near(op.dequantize(*arguments), dequantize(data, parameters, bits))
        assert_near(op.dequantize_fp32(*arguments), dequantize(data, parameters, bits))


def test_nothing_gives_nothing(op):
    data, parameters = op.quantize(random(0, 8), 0, 4, op.Symmetric)
    assert op.dequantize(data, parameters, 0, 4, op.Symmetric).shape == (0, 8)


@pytest.mark.parametrize("bits", [4, 8])
def test_the_unsigned_dequantizers(op, bits):
    for groups, size in itertools.product(GROUPS, SIZES):
        data = torch.randint(256, (groups, size * bits // 8), device="cuda").byte()
        scales, lows = random(groups, 1).abs() + 1, random(groups, 1)
        function = getattr(op, f"dequantize_int{bits}_to_half_experimental")
        expected = unpack(data, bits, signed=False).double() / scales + lows
        assert_near(function(data, scales, lows, groups, size), expected, 2)


def assert_feedback(error, before, total, data, parameters, bits):
    lost = total.double() - dequantize(data, parameters, bits).half()
    torch.testing.assert_close(
        error.double(), 0.8 * before.double() + 0.2 * lost, rtol=1e-3, atol=2e-3
    )


@pytest.mark.parametrize(("bits", "kind"), FORMATS)
@pytest.mark.parametrize(
    ("slices", "nodes", "devices"), [(1, 1, 1), (1, 2, 4), (2, 3, 2), (2, 1, 1)]
)
def test_swizzling_with_and_without_feedback(op, bits, kind, slices, nodes, devices):
    for size in SIZES:
        x = random(nodes, devices, slices, 2, size)
        ordered = x.permute(2, 1, 0, 3, 4).reshape(-1, size)
        arguments = (len(ordered), bits, getattr(op, kind), slices, nodes, devices)
        assert_quantizes(ordered, *op.swizzle_quant(x, *arguments), bits, kind)

        error = random(*ordered.shape, scale=0.1)
        before = error.clone()
        result = op.loco_swizzle_quant(x, error, 0.8, *arguments)
        assert_quantizes(ordered + before, *result, bits, kind)
        assert_feedback(error, before, ordered + before, *result, bits)


@pytest.mark.parametrize(("bits", "kind"), FORMATS)
@pytest.mark.parametrize(("parts", "merged"), [(1, 1), (3, 2), (8, 1)])
def test_reduction_with_and_without_feedback(op, bits, kind, parts, merged):
    for size in SIZES:
        groups, form = parts * 4, (bits, getattr(op, kind))
        quantized = op.quantize(random(groups * size), groups, *form)
        total = sum(op.dequantize(*quantized, groups, *form).view(parts, -1, merged * size))
        arguments = (groups, len(total), *form, parts)
        assert_quantizes(total, *op.quantized_reduction(*quantized, *arguments), bits, kind)

        error = random(*total.shape, scale=0.1)
        before = error.clone()
        result = op.loco_quantized_reduction(*quantized, error, 0.8, *arguments)
        assert_quantizes(total + before, *result, bits, kind)
        assert_feedback(error, before, total + before, *result, bits)


def with_overflows(size):
    """Of eight groups, the first four have one value that is not finite."""
    x = random(8, size)
    x[0, 0], x[1, -1], x[2, size // 2], x[3, -1] = torch.nan, torch.nan, torch.inf, -torch.inf
    return x


@pytest.mark.parametrize(("bits", "kind"), FORMATS)
def test_an_overflow_survives_zero_plus_pluss_exchange_and_spoils_no_feedback(op, bits, kind):
    form = (bits, getattr(op, kind))
    for size in SIZES:
        x, error = with_overflows(size), random(8, size, scale=0.1)
        before = error.clone()
        data, parameters = op.swizzle_quant(x, 8, *form, 1, 1, 1)
        assert_quantizes(x[4:], data.view(8, -1)[4:], parameters[4:], bits, kind)
        results = (
            op.quantize(x, 8, *form),
            op.quantized_reduction(data, parameters, 8, 8, *form, 1),
            op.loco_swizzle_quant(x, error, 0.8, 8, *form, 1, 1, 1),
        )
        for result in results:
            values = op.dequantize(*result, 8, *form).view(8, size)
            assert values[:4].isnan().all()
            assert values[4:].isfinite().all()
        assert torch.equal(error[:4], before[:4])


@pytest.mark.parametrize("name", [*ROUNDERS, "ds_sr_quantize", "ds_sr_quantize_asym"])
def test_rounding_keeps_an_overflow(op, name):
    for size in (7, 64, 16392):
        rounded = getattr(op, f"{name}_fp16")(with_overflows(size), 8, 4)
        assert not rounded[:4].isfinite().any()
        assert rounded[4:].isfinite().all()


def levels_of(x, name, bits):
    """The step and the origin of what a rounding function leaves."""
    x = x.double()
    low = x.amin(1, keepdim=True) if "asym" in name else -x.abs().amax(1, keepdim=True)
    high = x.amax(1, keepdim=True) if "asym" in name else -low
    return (high - low + 1e-5) / 2**bits, low if "asym" in name else 0


@pytest.mark.parametrize("name", ROUNDERS)
@pytest.mark.parametrize(("suffix", "dtype"), [("fp32", torch.float32), ("fp16", torch.float16)])
def test_rounding_in_place(op, name, suffix, dtype):
    for groups, size, offset in itertools.product(GROUPS, [*SIZES[1:], 7, 1_100_000], [0, 1]):
        x = Random(dtype, offset)(groups, size)
        step, origin = levels_of(x, name, 4)
        exact = ((x.double() - origin) / step).clamp(max=16 if "asym" in name else 7)
        assert getattr(op, f"{name}_{suffix}")(x, groups, 4) is x
        levels = (x.double() - origin) / step
        torch.testing.assert_close(levels, levels.round(), rtol=0, atol=0.03)
        torch.testing.assert_close(levels.round(), exact, rtol=0, atol=0.5001)


@pytest.mark.parametrize("name", ["ds_sr_quantize", "ds_sr_quantize_asym"])
@pytest.mark.parametrize(("suffix", "dtype"), [("fp32", torch.float32), ("fp16", torch.float16)])
@pytest.mark.parametrize("size", [63, 64])
def test_stochastic_rounding_is_unbiased_and_follows_the_seed(op, name, suffix, dtype, size):
    row, trials = Random(dtype)(1, size), 40_000
    step, _ = levels_of(row, name, 3)

    def draw():
        return getattr(op, f"{name}_{suffix}")(row.repeat(trials, 1), trials, 3)

    torch.manual_seed(1)
    first, second = draw(), draw()
    errors = (first.double() - row) / step
    assert 0.5 < errors.abs().max() < 1.01
    assert errors.mean(0).abs().max() < 5 * 0.5 / trials**0.5
    assert not torch.equal(first, second)
    torch.manual_seed(1)
    assert torch.equal(draw(), first)


@pytest.mark.parametrize("name", ["ds_sr_quantize", "ds_sr_quantize_asym"])
def test_each_replay_of_a_graph_rounds_with_new_numbers(op, name):
    row, trials = Random(torch.float32)(1, 64), 40_000
    step, _ = levels_of(row, name, 3)

    def draw():
        return getattr(op, f"{name}_fp32")(row.repeat(trials, 1), trials, 3)

    for rounded in distinct_replays(draw):
        errors = (rounded.double() - row) / step
        assert 0.5 < errors.abs().max() < 1.01
        assert errors.mean(0).abs().max() < 5 * 0.5 / trials**0.5


@pytest.mark.parametrize(
    ("x", "groups", "bits", "error", "message"),
    [
        (lambda: random(100), 3, 8, ValueError, "100 values do not divide into 3 groups"),
        (lambda: random(100), 0, 8, ValueError, "do not divide into 0 groups"),
        (lambda: random(100), 4, 8, ValueError, "a group has 25 values"),
        (lambda: random(96), 4, 3, ValueError, "bit width is 3; give 4 or 8"),
        (lambda: random(32, 3), 4, 4, ValueError, r"last dimension of \[32, 3\]"),
        (lambda: random(96).bfloat16(), 4, 8, TypeError, "is bfloat16; convert it to float16"),
        (lambda: random(96).float(), 4, 8, TypeError, "is float32; convert it to float16"),
    ],
)
def test_what_deepspeed_would_misread_is_refused(op, x, groups, bits, error, message):
    with pytest.raises(error, match=message):
        op.quantize(x(), groups, bits, op.Symmetric)


def test_parameters_of_the_other_kind_are_refused(op):
    with pytest.raises(ValueError, match="parameters has 4 elements; give it 8"):
        op.dequantize(*op.quantize(random(64), 4, 8, op.Symmetric), 4, 8, op.Asymmetric)


def outputs_of(op, bits, kind, x, error):
    """Everything deterministic that the op makes of the groups in `x`."""
    groups, size = x.shape
    form = (bits, getattr(op, kind))
    quantized = op.quantize(x.flatten(), groups, *form)
    found = {"quantize": quantized, "swizzle": op.swizzle_quant(x, groups, *form, 2, 2, 4)}
    for name in ("dequantize", "dequantize_fp32"):
        found[name] = getattr(op, name)(*quantized, groups, *form)
    feedback = error.clone()
    found["loco"] = [*op.loco_swizzle_quant(x, feedback, 0.8, groups, *form, 1, 2, 4), feedback]

    # DeepSpeed finds the asymmetric parameters of only the first part.
    parts = 4 if kind == "Symmetric" else 1
    arguments = (groups, groups // parts, *form, parts)
    feedback = error[: groups // parts].clone()
    found["reduce"] = op.quantized_reduction(*quantized, *arguments)
    found["loco reduce"] = op.loco_quantized_reduction(*quantized, feedback, 0.8, *arguments)
    found["feedback"] = feedback

    unsigned = getattr(op, f"dequantize_int{bits}_to_half_experimental")
    scales, lows = x[:, 0].abs() + 1, x[:, 1].clone()
    found["unsigned"] = unsigned(quantized[0].view(torch.uint8), scales, lows, groups, size)
    name = ROUNDERS[kind == "Asymmetric"]
    found[name] = getattr(op, f"{name}_fp16")(x.clone(), groups, bits)
    if kind == "Asymmetric":  # DeepSpeed's symmetric one rounds its result to whole numbers.
        found[f"{name} fp32"] = op.ds_quantize_asym_fp32(x.float(), groups, bits)
    return found


def count_differences(ours, theirs):
    pairs = [(ours, theirs)] if torch.is_tensor(ours) else list(zip(ours, theirs, strict=True))
    assert all((a.shape, a.dtype) == (b.shape, b.dtype) for a, b in pairs)
    return [int((a != b).sum()) for a, b in pairs]


@pytest.mark.xdist_group("quantizer peer")
@pytest.mark.parametrize(("bits", "kind"), FORMATS)
@pytest.mark.parametrize("size", [64, 256, 2048, 8000])
def test_the_bytes_are_deepspeed_s(op, bits, kind, size):
    x, error = random(256, size), random(256, size, scale=0.1)
    ours, theirs = (outputs_of(each, bits, kind, x, error) for each in (op, peer("quantizer")))
    differing = {name: count_differences(ours[name], theirs[name]) for name in ours}
    assert {name: counts for name, counts in differing.items() if any(counts)} == {}
    assert {name for name in dir(peer("quantizer")) if name[0] != "_"} <= set(dir(op))
