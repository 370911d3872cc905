"""What the inference and quantization kernels compute, in float64."""

import torch
from torch import Tensor

# By bits and mantissa bits: the largest number.
FLOAT_FORMATS = {(8, 3): 480, (8, 2): 114688, (12, 7): 510, (6, 2): 28, (4, 1): 6}


def assert_near(actual: Tensor, expected: Tensor, roundings: float = 1) -> None:
    """Allows each element so many roundings to its dtype, of itself or of a typical element."""
    assert actual.shape == expected.shape, f"{actual.shape} is not {expected.shape}"
    if expected.numel():
        tolerance = max(torch.finfo(actual.dtype).eps, 1e-6) * roundings
        typical = expected.double().square().mean().sqrt().item()
        torch.testing.assert_close(
            actual.double(), expected.double(), rtol=tolerance, atol=tolerance * typical
        )


def norm(x: Tensor, gamma: Tensor, beta: Tensor | None, epsilon: float) -> Tensor:
    """Without beta, an RMS norm."""
    x = x.double() if beta is None else x.double() - x.double().mean(-1, keepdim=True)
    scaled = x * (x.square().mean(-1, keepdim=True) + epsilon).rsqrt() * gamma
    return scaled if beta is None else scaled + beta


def activate(x: Tensor, kind: int) -> Tensor:
    """`kind` is DeepSpeed's ActivationFuncType. A gate is the second half of the channels."""
    x, functional = x.double(), torch.nn.functional
    if kind < 3:
        return [x, functional.gelu(x, approximate="tanh"), x.relu()][kind]
    values, gates = x.tensor_split(2, -1)
    return values * (functional.gelu(gates) if kind == 3 else functional.silu(gates))


def rotate(x: Tensor, size: int, in_halves: bool, theta: float, first: int = 0) -> Tensor:
    """On [..., tokens, head size]."""
    x = x.to(torch.float64, copy=True)
    pairs = torch.arange(size // 2, device=x.device)
    positions = torch.arange(first, first + x.shape[-2], device=x.device)
    angles = positions[:, None] * theta ** (-2 * pairs.double() / size)
    one, other = (pairs, pairs + size // 2) if in_halves else (2 * pairs, 2 * pairs + 1)
    turned = torch.complex(x[..., one], x[..., other]) * torch.exp(1j * angles)
    x[..., one], x[..., other] = turned.real, turned.imag
    return x


def softmax(scores: Tensor, causal: bool = False, window: int | None = None) -> Tensor:
    """On [..., queries, keys]. A lone query is the last token."""
    queries, keys = (torch.arange(count, device=scores.device) for count in scores.shape[-2:])
    age = (keys[-1:] if len(queries) == 1 else queries)[:, None] - keys
    hidden = (age < 0) & causal | (age >= (window or torch.inf))
    return scores.double().masked_fill(hidden, -torch.inf).softmax(-1).nan_to_num()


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
