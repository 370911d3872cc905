"""Compares results with formulas. There is no `assert` here, because `python -O` removes it."""

from collections.abc import Callable

import torch
from torch import Tensor


def assert_near(actual: Tensor, expected: Tensor, roundings: float = 1) -> None:
    """Allows each element so many roundings to its dtype, of itself or of a typical element."""
    if actual.shape != expected.shape:
        raise AssertionError(f"{actual.shape} is not {expected.shape}")
    if expected.numel():
        tolerance = max(torch.finfo(actual.dtype).eps, 1e-6) * roundings
        typical = expected.double().square().mean().sqrt().item()
        assert_within(actual, expected, rtol=tolerance, atol=tolerance * typical)


def assert_within(actual: Tensor, expected: Tensor, *, rtol: float = 0, atol: float = 0) -> None:
    torch.testing.assert_close(actual.double(), expected.double(), rtol=rtol, atol=atol)


def assert_equal(actual: Tensor, expected: Tensor) -> None:
    """The dtypes must be the same too."""
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def assert_updated(
    actual: Tensor,
    before: Tensor,
    expected: Tensor,
    compare: Callable[[Tensor, Tensor], None] = assert_near,
) -> None:
    """For work in place. It also fails if the tensor would have passed without being changed."""
    compare(actual, expected)
    try:
        compare(before, expected)
    except AssertionError:
        return
    raise AssertionError("the expected change is within the tolerance; this is a bug in ds_jit")
