"""The products of cutlass_ops, against float64."""

import itertools

import pytest
import torch

import ds_jit
from ds_jit._check.case import HALF_TYPES
from ds_jit._check.cases.grouped_product import grouped_product, random_weights
from ds_jit._check.comparison import assert_near
from ds_jit._check.formulas import ragged as formulas
from gpu_data import Random

pytestmark = pytest.mark.gpu

FEW_ROWS, MANY_ROWS = [0, 1, 15, 0, 16, 17, 33, 0], [127, 0, 1, 128, 129, 65]


@pytest.fixture
def op():
    return ds_jit.load("cutlass_ops")


@pytest.mark.parametrize("dtype", HALF_TYPES)
@pytest.mark.parametrize("bits", [16, 8, 4])
@pytest.mark.parametrize("rows", [FEW_ROWS, MANY_ROWS], ids=["few rows", "many rows"])
def test_sizes_around_each_tile(op, dtype, bits, rows):
    packet = 128 // bits
    for depth in [0, 8, 24, 32, 40, 96, 104, 128, 136, 512, 648]:
        grouped_product(op, Random(dtype), rows, bits, depth, 64)
    for columns in [0, packet, 64 - packet, 64 + packet, 256 - packet, 256, 256 + packet, 544]:
        grouped_product(op, Random(dtype), rows, bits, 40, columns)


@pytest.mark.parametrize("activation", [0, 1, 2, 6])
def test_activations_biases_and_unaligned_tensors(op, activation):
    for has_biases, offset, bits in itertools.product([True, False], [0, 1], [16, 4]):
        random = Random(torch.float16, offset)
        grouped_product(op, random, [5, 9], bits, activation=activation, has_biases=has_biases)


@pytest.mark.parametrize(
    "rows", [[0], [0, 0], [1] * 32, [0] * 32 + [2], [0, 3, 17] * 43, [33] * 33]
)
def test_many_experts_and_none(op, rows):
    grouped_product(op, Random(torch.bfloat16), rows, depth=16, columns=72)


@pytest.mark.parametrize("dtype", HALF_TYPES)
@pytest.mark.parametrize("bits", [8, 4])
def test_every_integer_is_converted_exactly(op, dtype, bits):
    limit = 2 ** (bits - 1)
    integers = (
        torch.arange(32 * 288, device="cuda").view(32, 288) // 3 % (2 * limit) - limit
    ).char()
    weights = formulas.pack_nibbles(integers) if bits == 4 else integers
    identity = torch.eye(32, dtype=dtype, device="cuda")
    output, scales = identity.new_zeros(32, 288), identity.new_ones(288)
    op.mixed_gemm(
        output, identity, weights.view(torch.uint8), scales, None, bits, formulas.IDENTITY
    )
    assert torch.equal(output, integers.to(dtype))


@pytest.mark.parametrize("rows", [0, 1, 17, 200])
def test_one_matrix(op, rows):
    random = Random(torch.float16)
    x, output, biases = random(rows, 72), random(rows, 96), random(96)
    weights, scales, values = random_weights(random, 8, 72, 96)
    op.mixed_gemm(output, x, weights, scales, biases, 8, formulas.SILU)
    assert_near(output, formulas.activate(x.double() @ values + biases, formulas.SILU))


def test_deepspeed_s_class_for_integer_experts():
    from deepspeed.inference.v2.inference_utils import ActivationType
    from deepspeed.inference.v2.kernels.cutlass_ops import MixedMoEGEMM

    random = Random(torch.float16)
    x, output = random(9, 72), random(9, 96)
    weights, scales, values = random_weights(random, 4, 2, 72, 96)
    ends = torch.tensor([4, 9], device="cuda")
    MixedMoEGEMM(torch.float16, ActivationType.RELU, 4)(output, x, weights, scales, ends)
    expected = torch.cat([x[:4].double() @ values[0], x[4:].double() @ values[1]])
    assert_near(output, expected.relu())
