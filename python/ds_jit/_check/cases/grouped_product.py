"""The cases of cutlass_ops. The tests run the same functions with more sizes."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ds_jit._check.case import HALF_TYPES, Case, Cases, Op, Random, random_case, unaligned_case
from ds_jit._check.comparison import assert_near
from ds_jit._check.formulas import ragged as formulas


def random_weights(random: Random, bits: int, *shape: int) -> tuple[Tensor, Tensor | None, Tensor]:
    """The weights as the op takes them, their scales, and the values that they stand for."""
    if bits == 16:
        weights = random(*shape).div_(max(shape[-2], 1) ** 0.5)
        return weights, None, weights.double()
    limit = 2 ** (bits - 1)
    scales = random(*shape[:-2], shape[-1]).div_(limit * max(shape[-2], 1) ** 0.5)
    integers = torch.randint(-limit, limit, shape, dtype=torch.int8, device=scales.device)
    packed = formulas.pack_nibbles(integers) if bits == 4 else integers
    return packed, scales, integers * scales.double().unsqueeze(-2)


def grouped_product(
    op: Op,
    random: Random,
    rows: Sequence[int],
    bits: int = 16,
    depth: int = 136,
    columns: int = 288,
    activation: int = formulas.GELU,
    has_biases: bool = True,
) -> None:
    """`rows` has a count for each expert. One more row belongs to none of them."""
    x, output = random(sum(rows) + 1, depth), random(sum(rows) + 1, columns)
    weights, scales, values = random_weights(random, bits, len(rows), depth, columns)
    biases = random(len(rows), columns) if has_biases else None

    expected = output.double()
    for expert, (count, end) in enumerate(zip(rows, itertools.accumulate(rows), strict=True)):
        product = x[end - count : end].double() @ values[expert]
        product += 0 if biases is None else biases[expert]
        expected[end - count : end] = formulas.activate(product, activation)

    ends = torch.tensor(rows, device=x.device).cumsum(0)
    if scales is None:
        op.moe_gemm(output, x, weights, biases, ends, activation)
    else:
        op.mixed_moe_gemm(output, x, weights, scales, biases, ends, bits, activation)
    assert_near(output, expected)


def _cases(device: str) -> list[Case]:
    choices = itertools.product(HALF_TYPES, [(3, 0, 18), (150, 0, 40)], [16, 8, 4])
    cases = [random_case(grouped_product, device, t, rows=r, bits=b) for t, r, b in choices]
    cases.append(unaligned_case(grouped_product, device, rows=(5, 9)))
    return [replace(case, least_architecture=80) for case in cases]


CASES: dict[str, Cases] = {"cutlass_ops": _cases}
