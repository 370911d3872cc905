import random
import statistics
import time
from collections.abc import Callable

import torch

Step = Callable[[], object]

_WARM_UP = 2


def synchronize() -> None:
    if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        torch.cuda.synchronize()


def repeat(times: int, function: Callable[..., object], *arguments: object) -> None:
    for _ in range(times):
        function(*arguments)


def all_times(steps: dict[str, Step], rounds: int, wait: bool = True) -> dict[str, list[float]]:
    """The contestants take turns. Without `wait`, the clock stops before the GPU has finished."""
    times: dict[str, list[float]] = {name: [] for name in steps}
    turns, dice = list(steps.items()), random.Random(0)
    for _ in range(_WARM_UP + rounds):
        dice.shuffle(turns)  # Each warms the caches for whoever comes next.
        for name, step in turns:
            synchronize()
            start = time.perf_counter()
            step()
            if wait:
                synchronize()
            times[name].append(time.perf_counter() - start)
    return {name: seconds[_WARM_UP:] for name, seconds in times.items()}


def median_times(steps: dict[str, Step], rounds: int = 15, wait: bool = True) -> dict[str, float]:
    return {name: statistics.median(each) for name, each in all_times(steps, rounds, wait).items()}
