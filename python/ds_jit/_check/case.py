"""What a family's module gives to `ds-jit check`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

Op = Any  # What ds_jit.load returns.
Random = Callable[..., torch.Tensor]  # It takes a shape, and fixes the dtype and the device.

HALF_TYPES = (torch.float16, torch.bfloat16)
FLOAT_TYPES = (torch.float32, *HALF_TYPES)


@dataclass(frozen=True)
class Case:
    """`run` calls the op that it is given, and no other. It raises if a result is wrong."""

    name: str
    run: Callable[[Op], None]
    least_architecture: int = 0  # 80 if the op refuses this call below compute capability 8.0.


# Given a device, this lists cases that together launch every kernel that an op has there.
Cases = Callable[[str], list[Case]]


def case_of(function: Callable[..., None], *arguments: object, **options: object) -> Case:
    """The function gets the op, and then these arguments."""
    words = [function.__name__.strip("_").replace("_", " ")]
    words += [f"{name}={value}".replace("torch.", "") for name, value in options.items()]
    return Case(", ".join(words), lambda op: function(op, *arguments, **options))


def random_case(
    function: Callable[..., None], device: str, dtype: torch.dtype, **options: object
) -> Case:
    """The function gets the op, and then a maker of normally distributed tensors."""
    case = case_of(function, partial(torch.randn, dtype=dtype, device=device), **options)
    return Case(f"{case.name}, {str(dtype).removeprefix('torch.')}", case.run)


def unaligned_case(function: Callable[..., None], device: str, **options: object) -> Case:
    """As `random_case` in float16, with tensors that start one element into their memory."""

    def random(*shape: int) -> torch.Tensor:
        return torch.randn(math.prod(shape) + 1, dtype=torch.half, device=device)[1:].view(shape)

    case = case_of(function, random, **options)
    return Case(f"{case.name}, unaligned", case.run)
