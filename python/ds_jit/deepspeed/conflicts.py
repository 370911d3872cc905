"""Releases that fail together for reasons that have nothing to do with a toolchain."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class _Conflict:
    deepspeed_before: str
    package: str
    package_from: str
    effect: str
    workaround: str = ""


_CONFLICTS = (
    _Conflict("0.14.4", "torch", "2.4", "cannot be imported"),
    _Conflict("0.14.4", "numpy", "2.0", "cannot be imported", "run `pip install 'numpy<2'`"),
    _Conflict(
        "0.16",
        "torch",
        "2.6",
        "cannot resume from a checkpoint under torch.load's weights_only default",
        "set TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1 for checkpoints that you trust",
    ),
    _Conflict("0.18.6", "torch", "2.16", "cannot be imported, since torch.jit.script is gone"),
)


def conflicts(versions: dict[str, str | None]) -> list[dict[str, str]]:
    """`versions` has those of deepspeed, torch and numpy; None for one that is not installed."""
    deepspeed = versions["deepspeed"]
    found = []
    for conflict in _CONFLICTS:
        other = versions[conflict.package]
        if (
            deepspeed
            and other
            and release(deepspeed) < release(conflict.deepspeed_before)
            and release(other) >= release(conflict.package_from)
        ):
            upgrade = f"install DeepSpeed {conflict.deepspeed_before} or later"
            found.append(
                {
                    "problem": f"DeepSpeed {deepspeed} with {conflict.package} {other} "
                    f"{conflict.effect}",
                    "remedy": ", or ".join(filter(None, (upgrade, conflict.workaround))),
                }
            )
    return found


def release(version: str) -> tuple[int, ...]:
    """(2, 6, 0) for "2.6", "2.6.0+cu124" and "2.6.0a0"."""
    numbers = re.split(r"[^\d.]", version)[0].split(".")
    return (*(int(number) for number in numbers if number), 0, 0, 0)[:3]
