"""What the quantization kernels compute, in float64."""

import torch
from torch import Tensor

# By bits and mantissa bits: the largest number.
FLOAT_FORMATS = {(8, 3): 480, (8, 2): 114688, (12, 7): 510, (6, 2): 28, (4, 1): 6}


def quantize(x: Tensor, bits: int, asymmetric: bool) -> tuple[Tensor, Tensor, Tensor]:
    """For rows that are groups: the codes before rounding and clamping, the steps, the centres."""
    x = x.double()
    high = (x if asymmetric else x.abs()).amax(-1, keepdim=True)
    low = x.amin(-1, keepdim=True) if asymmetric else -high
    steps, centres = torch.where(high == low, 1, (high - low) / 2**bits), (high + low) / 2
    return (x - centres) / steps, steps, centres


def unpack(data: Tensor, bits: int, signed: bool = True) -> Tensor:
    codes = data.view(torch.uint8).int()
    if bits == 4:
        codes = torch.stack([codes >> 4, codes & 15], -1).flatten(-2)
    return codes - (codes >> (bits - 1) << bits) if signed else codes


def dequantize(data: Tensor, parameters: Tensor, bits: int) -> Tensor:
    """Each row of `parameters` is a group's step, and then its centre if it has one."""
    codes = unpack(data, bits).view(len(parameters), -1).double()
    return codes * parameters[:, :1] + parameters[:, 1:].sum(1, keepdim=True)


def decode_floats(data: Tensor, bits: int, mantissa_bits: int) -> Tensor:
    """For rows that are groups: their codes, from the lowest bit up, and then a scale."""
    data = data.view(torch.uint8)
    places = torch.arange(12, device=data.device)
    stream = (data[:, :-4, None] >> places[:8]) & 1
    codes = (stream.reshape(len(data), stream.shape[1] * 8 // bits, bits) << places[:bits]).sum(-1)
    signs, magnitudes = 1 - 2 * (codes >> (bits - 1)), codes % 2 ** (bits - 1)
    exponents = (magnitudes >> mantissa_bits) + 1 - 2 ** (bits - mantissa_bits - 2)
    fractions = 1 + (magnitudes % 2**mantissa_bits).double() / 2**mantissa_bits
    scales = data[:, -4:].flatten().clone().view(torch.float32)[:, None]
    values: Tensor = signs * fractions * 2.0 ** exponents.double() * scales
    return values
