"""Stochastic rounding with torch's operations, for the parameters that no kernel takes."""

from __future__ import annotations

import torch

from ds_jit._optim import shards

_WORD = 2**32 - 1

LAST_COUNT = 2**24  # A float32 count of steps stops here, since adding one no longer changes it.


def advance(count: torch.Tensor) -> None:
    """Each step needs a new count, so from LAST_COUNT on it goes round the floats that follow."""
    count += 1 + (count >= LAST_COUNT)
    count.masked_fill_(count >= 2 * LAST_COUNT, LAST_COUNT)


def store(
    places: list[torch.Tensor], values: list[torch.Tensor], number: int, count: torch.Tensor
) -> None:
    """Rounds the float32 weights and moments of parameter `number` into their bfloat16 places.

    As in the kernels, the random bits depend only on that number, on the count of steps and on each
    element's index. They come from no generator, since ranks may seed theirs differently.
    """
    weights = shards.local_part(places[0])
    key = _mixed(_mixed(count.long().reshape(())) + number)
    indices = torch.arange(weights.numel(), device=weights.device).view(weights.shape)
    for column, (place, value) in enumerate(zip(places, values, strict=True)):
        # AMSGrad's maximum shares the second moment's bits, so that it never ends below it.
        noise = _mixed(indices + _mixed(key + min(column, 2))) >> 16
        exact = shards.local_part(shards.distributed_like(value, place))
        rounded = ((exact.view(torch.int32) + noise.int()) & -(2**16)).view(torch.float32)
        shards.local_part(place).copy_(torch.where(exact.isnan(), exact, rounded))
        torch.autograd.graph.increment_version(place)  # A DTensor's is not its shard's.


def _mixed(words: torch.Tensor) -> torch.Tensor:
    """A hash of 32 bits, in int64. The factor is small enough that no product overflows."""
    words = (words + 0x9E3779B9) & _WORD
    for _ in range(3):
        words = ((words ^ (words >> 16)) * 0x45D9F3B) & _WORD
    return words
