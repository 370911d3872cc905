"""The cases of quantizer and fp_quantizer."""

import torch
from torch import Tensor

from ds_jit._check.case import Case, Cases, Op, Random, random_case
from ds_jit._check.comparison import assert_near, assert_within
from ds_jit._check.formulas import quantization as formulas

_GROUPS = 70

# A group's size chooses the kernel. 264 halves are whole 16-byte packets, and 262 are not.
_PACKED, _RAGGED, _SHORT = 264, 262, 96


def _random_bytes(random: Random, *shape: int) -> Tensor:
    return torch.randint(256, shape, device=random(0).device).byte()


def _assert_codes(data: Tensor, exact: Tensor, bits: int) -> None:
    assert_within(formulas.unpack(data, bits), exact.clamp(max=2 ** (bits - 1) - 1), atol=0.501)


def _quantize(op: Op, random: Random, bits: int, size: int) -> None:
    x = random(_GROUPS, size)
    data, parameters = op.quantize(x, _GROUPS, bits, op.Asymmetric)
    exact, steps, centres = formulas.quantize(x, bits, asymmetric=True)
    _assert_codes(data, exact, bits)
    assert_near(parameters, torch.cat([steps, centres], 1))


def _dequantize(op: Op, random: Random, bits: int, size: int) -> None:
    data = _random_bytes(random, _GROUPS, size * bits // 8).view(torch.int8)
    steps, centres = (random(_GROUPS, 1).abs() + 1) / 2**bits, random(_GROUPS, 1)
    parameters = torch.cat([steps, centres], 1).float()
    function = op.dequantize_fp32 if steps.dtype == torch.float32 else op.dequantize
    values = function(data, parameters, _GROUPS, bits, op.Asymmetric)
    assert_near(values, formulas.dequantize(data, parameters, bits))


def _dequantize_unsigned(op: Op, random: Random) -> None:
    codes = _random_bytes(random, _GROUPS, _PACKED)
    scales, lows = random(_GROUPS, 1).abs() + 1, random(_GROUPS, 1)
    values = op.dequantize_int8_to_half_experimental(codes, scales, lows, _GROUPS, _PACKED)
    assert_near(values, codes.double() / scales + lows, 2)


def _reduction(op: Op, random: Random) -> None:
    codes = (9 * random(2, _PACKED)).char()
    steps = torch.ones(2, 1, device=codes.device)
    data, parameters = op.quantized_reduction(codes.flatten(), steps, 2, 1, 8, op.Symmetric, 2)
    exact, step, _ = formulas.quantize(codes.sum(0), 8, asymmetric=False)
    _assert_codes(data, exact, 8)
    assert_near(parameters, step[None])


def _round_in_place(op: Op, random: Random, strided: bool) -> None:
    """The op rounds a contiguous copy of a strided tensor, and then copies it back."""
    x = random(_PACKED, _GROUPS).T if strided else random(_GROUPS, _PACKED)
    exact, steps, _ = formulas.quantize(x, 4, asymmetric=False)
    op.ds_quantize_fp32(x, _GROUPS, 4)
    levels = x / steps
    assert_within(levels, levels.round(), atol=0.01)  # The input itself lies between the levels.
    assert_within(levels, exact.clamp(max=7), atol=0.51)


def _integer_cases(device: str) -> list[Case]:
    half = torch.float16
    layouts = [(8, _PACKED), (4, _PACKED), (4, _RAGGED)]
    return [
        *(random_case(_quantize, device, half, bits=bits, size=size) for bits, size in layouts),
        random_case(_quantize, device, half, bits=4, size=_SHORT),
        *(random_case(_dequantize, device, half, bits=bits, size=size) for bits, size in layouts),
        random_case(_dequantize, device, torch.float32, bits=8, size=_PACKED),
        random_case(_dequantize_unsigned, device, half),
        random_case(_reduction, device, half),
        random_case(_round_in_place, device, half, strided=False),
        random_case(_round_in_place, device, torch.float32, strided=False),
        random_case(_round_in_place, device, torch.float32, strided=True),
    ]


def _random_floats(random: Random, bits: int) -> Tensor:
    """Each row is a group: its codes, and then the four bytes of its scale."""
    scales = (random(_GROUPS, 1).float().abs() + 1) / 100
    codes = _random_bytes(random, _GROUPS, _PACKED * bits // 8)
    return torch.cat([codes, scales.view(torch.uint8)], 1)


def _encode(op: Op, random: Random, stochastic: bool) -> None:
    x = random(_GROUPS, _PACKED)
    data = x.new_zeros((_GROUPS, _PACKED + 4), dtype=torch.uint8)
    op.quantize(data, x, _PACKED, stochastic, 8, 3)
    spacing = 2**-3  # Between neighbours with three bits of mantissa, relative to the smaller.
    allowed = spacing if stochastic else spacing / 2
    assert_within(formulas.decode_floats(data, 8, 3), x, rtol=allowed, atol=1e-3)


def _decode(op: Op, random: Random, strided: bool) -> None:
    data = _random_floats(random, 6)
    values = random(_PACKED, _GROUPS).T if strided else random(_GROUPS, _PACKED)
    op.dequantize(values.fill_(torch.nan), data, _PACKED, 2, 3)
    assert_near(values, formulas.decode_floats(data, 6, 2))


def _decode_chosen_rows(op: Op, random: Random) -> None:
    data, chosen = _random_floats(random, 8), random(_GROUPS).argsort()[:33].int()
    values = random(33, _PACKED).fill_(torch.nan)
    op.selective_dequantize(values, data, chosen, _PACKED, 3, 4)
    assert_near(values, formulas.decode_floats(data, 8, 3)[chosen])


def _float_cases(device: str) -> list[Case]:
    cases = [random_case(_decode, device, torch.bfloat16, strided=True)]
    for dtype in (torch.bfloat16, torch.float16):
        cases += [
            random_case(_encode, device, dtype, stochastic=False),
            random_case(_encode, device, dtype, stochastic=True),
            random_case(_decode, device, dtype, strided=False),
            random_case(_decode_chosen_rows, device, dtype),
        ]
    return cases


CASES: dict[str, Cases] = {"quantizer": _integer_cases, "fp_quantizer": _float_cases}
