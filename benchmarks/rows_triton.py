"""RMSNorm and softmax in Triton, with each row held in registers."""

import torch
import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def _rms_norm(x, weight, y, width: tl.constexpr):  # type: ignore[no-untyped-def]
    columns = tl.arange(0, width)
    start = tl.program_id(0).to(tl.int64) * width
    values = tl.load(x + start + columns).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values, 0) / width + 1e-6)
    tl.store(y + start + columns, values * scale * tl.load(weight + columns).to(tl.float32))


@triton.jit  # type: ignore[untyped-decorator]
def _softmax(x, y, width: tl.constexpr):  # type: ignore[no-untyped-def]
    columns = tl.arange(0, width)
    start = tl.program_id(0).to(tl.int64) * width
    values = tl.load(x + start + columns).to(tl.float32)
    powers = tl.exp(values - tl.max(values, 0))
    tl.store(y + start + columns, powers * (1 / tl.sum(powers, 0)))


def _warps_for(width: int) -> int:
    return min(max(width // 512, 4), 16)


def rms_norm(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """The width must be a power of two, here and in `softmax`."""
    y = torch.empty_like(x)
    _rms_norm[(len(x),)](x, weight, y, x.shape[1], num_warps=_warps_for(x.shape[1]))
    return y


def softmax(x: torch.Tensor) -> torch.Tensor:
    y = torch.empty_like(x)
    _softmax[(len(x),)](x, y, x.shape[1], num_warps=_warps_for(x.shape[1]))
    return y
