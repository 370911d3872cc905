"""Releases that fail together for reasons that have nothing to do with a toolchain."""

import re
from dataclasses import dataclass

_ANY, _FUTURE = "0", "1000"


@dataclass(frozen=True)
class _Conflict:
    """Each range runs from its first release to just before its second."""

    deepspeed: tuple[str, str]
    package: str
    releases: tuple[str, str]
    effect: str = "cannot be imported"
    workaround: str = ""


_CONFLICTS = (
    _Conflict((_ANY, "0.14.4"), "torch", ("2.4", _FUTURE)),
    _Conflict((_ANY, "0.14.4"), "numpy", ("2", _FUTURE), workaround="install 'numpy<2'"),
    _Conflict(
        (_ANY, "0.16"),
        "torch",
        ("2.6", _FUTURE),
        "cannot resume from a checkpoint under torch.load's weights_only default",
        "set TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1 for checkpoints that you trust",
    ),
    _Conflict((_ANY, "0.18.6"), "torch", ("2.16", _FUTURE)),
    _Conflict(("0.18.7", "0.19.8"), "torch", (_ANY, "2.4")),
    _Conflict(("0.18.3", _FUTURE), "torch", (_ANY, "2.3"), "cannot train with ZeRO-2"),
)


def conflicts(versions: dict[str, str | None]) -> list[dict[str, str]]:
    """`versions` has those of deepspeed, torch and numpy; None for one that is not installed."""
    deepspeed = versions["deepspeed"]
    found = []
    for conflict in _CONFLICTS:
        other = versions[conflict.package]
        if is_within(deepspeed, *conflict.deepspeed) and is_within(other, *conflict.releases):
            problem = f"DeepSpeed {deepspeed} with {conflict.package} {other} {conflict.effect}"
            found.append({"problem": problem, "remedy": ", or ".join(_remedies(conflict))})
    return found


def _remedies(conflict: _Conflict) -> list[str]:
    ends = {"DeepSpeed": conflict.deepspeed[1], conflict.package: conflict.releases[1]}
    upgrades = [f"install {name} {end} or later" for name, end in ends.items() if end != _FUTURE]
    return upgrades + ([conflict.workaround] if conflict.workaround else [])


def is_within(version: str | None, first: str, end: str) -> bool:
    return version is not None and _release(first) <= _release(version) < _release(end)


def _release(version: str) -> tuple[int, ...]:
    """(2, 6, 0) for "2.6", "2.6.0+cu124" and "2.6.0a0"."""
    numbers = re.split(r"[^\d.]", version)[0].split(".")
    return (*(int(number) for number in numbers if number), 0, 0, 0)[:3]
