"""A Triton kernel, which shows that Triton's driver and launcher can be built and used."""

import torch
import triton
import triton.language as tl

from ds_jit._check.comparison import assert_within

_BLOCK = 256


@triton.jit  # type: ignore[untyped-decorator]
def _scale(source, result, factor, count, block: tl.constexpr):  # type: ignore[no-untyped-def]
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(result + at, factor * tl.load(source + at, at < count), at < count)


def run_and_compare() -> None:
    source = torch.linspace(-1, 1, 1000, device="cuda")
    result = torch.zeros_like(source)
    _scale[(triton.cdiv(len(source), _BLOCK),)](source, result, 2.5, len(source), _BLOCK)
    assert_within(result, 2.5 * source.double(), atol=1e-6)
